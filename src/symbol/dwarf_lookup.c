#include "symbol/dwarf_lookup.h"

#include <dwarf.h>

#include "base/sorted.h"
#include "base/text.h"
#include "binary/elf_section.h"
#include "debuginfo/line_program.h"
#include "debuginfo/split_unit.h"
#include "symbol/dwarf_function.h"

/* A function, or an inlined copy of one, that holds the address of a query. */
struct scope {
	Dwarf_Die die;
	uint32_t outer; /* 0 in a real function */
};

enum progress {
	WAITING,
	IN_THIS_UNIT,
	ANSWERED,
};

struct query_state {
	enum progress progress;
	uint32_t scope; /* the innermost so far, or 0 */
	uint64_t function_start;
};

struct unit {
	Dwarf_Die root; /* which has the lines: the skeleton, if the unit is split */
	bool is_split, lacks_entries;
	int language;
	const char *folder;
};

struct lookup {
	const struct dwarf_request *request;
	enum dwarf_outcome outcome;
	struct dwarf_file file, shared;
	struct debug_file shared_file;
	struct split_unit split;
	struct dwarf_functions functions;
	struct query_state *states;
	uint64_t code_start;

	struct unit unit;
	ARRAY(size_t) unit_queries;
	ARRAY(struct scope) scopes; /* the first is not used */
	range_list ranges;
	ARRAY(char *) paths;
};

static void note(struct lookup *lookup, enum dwarf_outcome outcome)
{
	lookup->outcome = MAX(lookup->outcome, outcome);
}

/* Passes on whether an allocation has succeeded. */
static bool allocated(struct lookup *lookup, bool has_succeeded)
{
	if (!has_succeeded)
		note(lookup, DWARF_NEEDED_MEMORY);
	return has_succeeded;
}

static void read_ranges(struct lookup *lookup, Dwarf_Die *die, bool is_split)
{
	struct address_range range;
	ptrdiff_t offset = 0;
	Dwarf_Addr base;

	lookup->ranges.count = 0;
	if (is_split)
		allocated(lookup, split_unit_ranges(&lookup->split, die, &lookup->ranges));
	else
		while ((offset = dwarf_ranges(die, offset, &base, &range.start, &range.end)) > 0)
			allocated(lookup, array_push(&lookup->ranges, range));
}

/* A linker leaves the functions that it has discarded at or near address 0. */
static bool is_discarded(const struct lookup *lookup, const struct address_range *range)
{
	return range->start < lookup->code_start;
}

/* The indexes of the queries within a range of addresses. */
static struct address_range queries_within(const struct lookup *lookup,
					   const struct address_range *range)
{
	const struct query_batch *queries = &lookup->request->queries;

	if (is_discarded(lookup, range))
		return (struct address_range){ 0 };
	return (struct address_range){
		sorted_count_below(queries->items, queries->count, address, range->start),
		sorted_count_below(queries->items, queries->count, address, range->end)
	};
}

/* Moves the queries in the entry's ranges from `outer` into it. Returns its scope, or 0 if none. */
static uint32_t enter_scope(struct lookup *lookup, Dwarf_Die *die, uint32_t outer)
{
	uint32_t scope = 0;

	read_ranges(lookup, die, lookup->unit.is_split);
	array_for_each(range, &lookup->ranges) {
		const struct address_range within = queries_within(lookup, range);

		for (size_t i = within.start; i < within.end; i++) {
			struct query_state *state = &lookup->states[i];

			if (state->progress != IN_THIS_UNIT || state->scope != outer)
				continue;
			if (!scope && !allocated(lookup, array_push(&lookup->scopes,
								    (struct scope){ *die, outer })))
				return 0;
			state->scope = scope = lookup->scopes.count - 1;
			if (!outer)
				state->function_start = range->start;
		}
	}
	return scope;
}

/* Any entry may hold functions: gcc puts a lambda's code inside its type. */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void walk_children(struct lookup *lookup, Dwarf_Die *parent, uint32_t scope, int depth)
{
	Dwarf_Die die;
	int result = depth < SOURCE_FRAMES_MAX ? dwarf_child(parent, &die) : -1;

	for (; result == 0; result = dwarf_siblingof(&die, &die)) {
		const int tag = dwarf_tag(&die);
		uint32_t inner = scope;

		if (tag == DW_TAG_subprogram)
			inner = enter_scope(lookup, &die, 0);
		else if (tag == DW_TAG_inlined_subroutine && scope)
			inner = enter_scope(lookup, &die, scope);
		if (inner || tag != DW_TAG_inlined_subroutine)
			walk_children(lookup, &die, inner, depth + 1);
	}
	if (result < 0) {
		note(lookup, DWARF_WAS_DAMAGED);
		lookup->unit.lacks_entries = true;
	}
}

static uint64_t read_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static const char *full_path(struct lookup *lookup, const char *path)
{
	const char *folder = lookup->unit.folder;
	char *joined = NULL;

	if (!path || path[0] == '/' || !folder || folder[0] != '/')
		return path;
	if (!allocated(lookup, array_reserve(&lookup->paths, 1) &&
				       asprintf(&joined, "%s/%s", folder, path) >= 0))
		return path;
	lookup->paths.items[lookup->paths.count++] = joined;
	return joined;
}

static void free_paths(struct lookup *lookup)
{
	while (lookup->paths.count)
		free(lookup->paths.items[--lookup->paths.count]);
}

static struct source_frame line_at(struct lookup *lookup, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&lookup->unit.root, address);
	int line = 0;

	if (!row || dwarf_lineno(row, &line) != 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ .file = full_path(lookup, dwarf_linesrc(row, NULL, NULL)),
				      .line = line };
}

static struct source_frame line_of_call(struct lookup *lookup, Dwarf_Die *inlined)
{
	struct source_frame caller = { .line = read_number(inlined, DW_AT_call_line) };
	Dwarf_Files *files;

	if (dwarf_hasattr(inlined, DW_AT_call_file) &&
	    dwarf_getsrcfiles(&lookup->unit.root, &files, NULL) == 0)
		caller.file = full_path(
			lookup,
			dwarf_filesrc(files, read_number(inlined, DW_AT_call_file), NULL, NULL));
	return caller;
}

/* Fills in the answer's frames, of which the first has its line already. */
static void list_frames(struct lookup *lookup, uint32_t innermost, struct dwarf_answer *answer)
{
	for (uint32_t id = innermost; id; id = lookup->scopes.items[id].outer) {
		struct scope *scope = &lookup->scopes.items[id];
		struct source_frame *frame = &answer->frames[answer->frame_count - 1];
		const bool is_named = dwarf_functions_name(&lookup->functions, &scope->die,
							   lookup->unit.language, frame);

		if (!scope->outer)
			break;
		/* The code of an inline whose name is lost counts as its caller's. */
		if (is_named)
			answer->frame_count++;
		else
			answer->is_partial = true;
		answer->frames[answer->frame_count - 1] = line_of_call(lookup, &scope->die);
	}
}

static void answer_query(struct lookup *lookup, size_t index)
{
	const struct dwarf_request *request = lookup->request;
	const struct query *query = &request->queries.items[index];
	struct query_state *state = &lookup->states[index];
	struct source_frame frames[SOURCE_FRAMES_MAX];
	struct dwarf_answer answer = { frames, 1, state->function_start,
				       lookup->unit.lacks_entries };

	frames[0] = line_at(lookup, query->address);
	list_frames(lookup, state->scope, &answer);
	state->progress = state->scope || frames[0].file ? ANSWERED : WAITING;
	if (state->progress == ANSWERED)
		request->take(request->context, query, &answer);
	free_paths(lookup);
}

/* Several units may claim one inline function. The linker has kept the first one's copy. */
static void claim_queries(struct lookup *lookup, Dwarf_Die *root)
{
	lookup->unit_queries.count = 0;
	read_ranges(lookup, root, false);
	array_for_each(range, &lookup->ranges) {
		const struct address_range within = queries_within(lookup, range);

		for (size_t i = within.start; i < within.end; i++)
			if (lookup->states[i].progress == WAITING &&
			    allocated(lookup, array_push(&lookup->unit_queries, i)))
				lookup->states[i].progress = IN_THIS_UNIT;
	}
}

static void read_lines(struct lookup *lookup, Dwarf_Die *root)
{
	Dwarf_Files *files;

	if (!dwarf_hasattr(root, DW_AT_stmt_list))
		return;
	line_program_mend(&lookup->file, read_number(root, DW_AT_stmt_list), lookup->code_start);
	if (dwarf_getsrcfiles(root, &files, NULL) != 0)
		note(lookup, DWARF_WAS_DAMAGED);
}

static void search_unit(struct lookup *lookup, Dwarf_Die *root, bool is_split)
{
	Dwarf_Die *entries = is_split ? &lookup->split.root : root;
	Dwarf_Attribute folder;

	claim_queries(lookup, root);
	if (!lookup->unit_queries.count)
		return;
	lookup->unit = (struct unit){
		.root = *root,
		.is_split = is_split,
		.lacks_entries = is_split && !split_unit_open(&lookup->split, root),
		.folder = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &folder)),
	};
	read_lines(lookup, root);
	lookup->scopes.count = 1;
	if (lookup->unit.lacks_entries) {
		note(lookup, DWARF_LACKED_FILES);
	} else {
		lookup->unit.language = (int)read_number(entries, DW_AT_language);
		walk_children(lookup, entries, 0, 1);
	}
	array_for_each(index, &lookup->unit_queries)
		answer_query(lookup, *index);
	dwarf_functions_clear(&lookup->functions);
}

/* Opens the file to which dwz has moved what several binaries share. False if it is missing. */
static bool attach_shared_file(struct lookup *lookup)
{
	const struct dwarf_request *request = lookup->request;
	struct debug_file *shared = &lookup->shared_file;
	struct build_id id;
	const char *link = debug_shared_link(request->image, &id);

	if (!link)
		return true;
	*shared = debug_file_find_shared(request->places, request->image_path, link, &id);
	if (!shared->image)
		*shared = debug_server_fetch(request->server, &id, text_file_name(link));
	if (!shared->image || !dwarf_file_init(&lookup->shared, shared->image))
		return false;
	dwarf_setalt(lookup->file.dwarf, lookup->shared.dwarf);
	return true;
}

static void search_file(void *context)
{
	struct lookup *lookup = context;
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	uint8_t type;
	int result;

	if (!dwarf_file_init(&lookup->file, lookup->request->image) ||
	    !image_is_intact(lookup->request->image)) {
		note(lookup, DWARF_WAS_DAMAGED);
		return;
	}
	if (!attach_shared_file(lookup))
		note(lookup, DWARF_LACKED_FILES);
	while (!(result = dwarf_get_units(lookup->file.dwarf, unit, &unit, NULL, &type, &root,
					  NULL))) {
		if (!root.addr || dwarf_tag(&root) <= 0)
			note(lookup, DWARF_WAS_DAMAGED);
		else if (type == DW_UT_compile || type == DW_UT_skeleton)
			search_unit(lookup, &root, type == DW_UT_skeleton);
	}
	if (result < 0)
		note(lookup, DWARF_WAS_DAMAGED);
}

static void lookup_deinit(struct lookup *lookup)
{
	free_paths(lookup);
	array_deinit(&lookup->paths);
	array_deinit(&lookup->ranges);
	array_deinit(&lookup->scopes);
	array_deinit(&lookup->unit_queries);
	free(lookup->states);
	dwarf_functions_clear(&lookup->functions);
	split_unit_deinit(&lookup->split);
	dwarf_file_deinit(&lookup->file);
	dwarf_file_deinit(&lookup->shared);
	debug_file_deinit(&lookup->shared_file);
}

enum dwarf_outcome dwarf_lookup(const struct dwarf_request *request)
{
	AUTO(lookup_deinit) struct lookup lookup = { .request = request };

	lookup.states = calloc(request->queries.count, sizeof(*lookup.states));
	lookup.split = (struct split_unit){ request->places, request->binary_path, &lookup.file };
	lookup.code_start = elf_first_code_address(image_elf(request->image));
	dwarf_functions_init(&lookup.functions);
	if (!lookup.states || !array_reserve(&lookup.scopes, 1) ||
	    !dwarf_run_guarded(search_file, &lookup) || lookup.functions.out_of_memory)
		return DWARF_NEEDED_MEMORY;
	return lookup.outcome;
}
