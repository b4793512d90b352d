#include "process/generated_code.h"

#include <sys/uio.h>

#include "base/clock.h"
#include "base/scope.h"
#include "process/process.h"
#include "unwind/code.h"

#define MIN_REACH (1 << 10)
#define MAX_REACH (256 << 10)
/* Until some code has proved frameless, a search is kept short, and is given up after a few. */
#define MAX_FIRST_REACH (64 << 10)
#define MAX_MISSES 4
#define MAX_AREAS 64
#define MAX_AREA_BYTES (2 << 20)
#define MAX_KNOWN 8192
/* Reading may take a tenth of the time, and at first this much at once. */
#define TIME_SHARE 10
#define FIRST_ALLOWANCE (500 * NS_PER_MS)

static bool read_process(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	return process_vm_readv((pid_t)tid, &(struct iovec){ bytes, size }, 1,
				&(struct iovec){ (void *)address, size }, 1, 0) == (ssize_t)size;
}

/* Code that can no longer be read is taken to have stayed as it was. */
static bool is_still_there(uint32_t tid, uint64_t address, uint64_t word)
{
	uint64_t now;

	return !read_process(tid, address, &now, sizeof(now)) || now == word;
}

static void forget(struct generated_code *code, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++) {
		code->version += code->known.items[i].was_sampled;
		rule_table_deinit(&code->known.items[i].function.rules);
	}
	if (first < end)
		memmove(code->known.items + first, code->known.items + end,
			(code->known.count - end) * sizeof(*code->known.items));
	code->known.count -= end - first;
}

bool generated_code_watch(struct generated_code **code, bool is_left_to_walker)
{
	if (!*code)
		*code = calloc(1, sizeof(**code));
	if (*code)
		(*code)->is_left_to_walker = is_left_to_walker;
	return *code;
}

void generated_code_free(struct generated_code *code)
{
	if (!code)
		return;
	forget(code, 0, code->known.count);
	array_deinit(&code->known);
	stub_areas_deinit(&code->stubs);
	free(code);
}

/* The index of the first known function that ends after the address. */
static size_t find_place(const struct generated_code *code, uint64_t address)
{
	return sorted_count_up_to(code->known.items, code->known.count, function.rules.code.end,
				  address);
}

static struct known_function *find_known(const struct generated_code *code, uint64_t address)
{
	const size_t index = find_place(code, address);

	return index < code->known.count &&
			       code->known.items[index].function.rules.code.start <= address
		       ? &code->known.items[index]
		       : NULL;
}

/* Takes the function over, in place of any that it overlaps. */
static void add_known(struct generated_code *code, struct generated_function *function)
{
	const struct address_range range = function->rules.code;
	const size_t first = find_place(code, range.start);
	size_t end = first;
	bool was_sampled = false;

	while (end < code->known.count &&
	       code->known.items[end].function.rules.code.start < range.end)
		was_sampled |= code->known.items[end++].was_sampled;
	forget(code, first, end);
	if (!array_reserve(&code->known, 1)) {
		rule_table_deinit(&function->rules);
		return;
	}
	memmove(code->known.items + first + 1, code->known.items + first,
		(code->known.count++ - first) * sizeof(*code->known.items));
	code->known.items[first] = (struct known_function){ *function, was_sampled };
}

static void learn(struct generated_code *code, const struct code_snapshot *snapshots, size_t count,
		  const struct trace_style *style)
{
	AUTO_ARRAY generated_list found = { 0 };

	if (code->known.count > MAX_KNOWN)
		forget(code, 0, code->known.count);
	generated_find_functions(snapshots, count, style, &found);
	array_for_each(function, &found)
		add_known(code, function);
}

/* A trace may start from one in another area, so all are read together. */
static void learn_traces(struct generated_code *code, const struct generated_place *place)
{
	AUTO_FREE uint8_t *bytes = malloc(MAX_AREA_BYTES);
	struct code_snapshot areas[MAX_AREAS];
	size_t count = 0, used = 0;
	const struct trace_style *style = NULL;

	array_for_each(mapping, &place->process->mappings) {
		const size_t size = mapping->end - mapping->start;

		if (mapping->code->binary->kind != MODULE_JIT)
			continue;
		if (!bytes || count == MAX_AREAS || size > MAX_AREA_BYTES - used)
			return;
		if (!read_process(place->tid, mapping->start, bytes + used, size))
			continue;
		areas[count++] = (struct code_snapshot){ mapping->start, bytes + used, size };
		style = style ?: place->advisor->find_trace_style(bytes + used, size);
		used += size;
	}
	if (!style)
		return;
	/* The first samples may be in stubs, which is no reason to give up on the traces. */
	code->has_frameless_code = true;
	learn(code, areas, count, style);
}

static void learn_functions(struct generated_code *code, const struct generated_place *place)
{
	const struct mapping *mapping = process_find_mapping(place->process, place->address);
	const uint64_t max_reach = code->has_frameless_code ? MAX_REACH : MAX_FIRST_REACH;

	for (uint64_t reach = MIN_REACH; reach <= max_reach && !find_known(code, place->address);
	     reach *= 4) {
		const uint64_t start = place->address - MIN(reach, place->address - mapping->start);
		const size_t size = MIN(place->address + reach, mapping->end) - start;
		AUTO_FREE uint8_t *bytes = malloc(size);

		if (!bytes || !read_process(place->tid, start, bytes, size))
			return;
		learn(code, &(struct code_snapshot){ start, bytes, size }, 1, NULL);
		if (size == mapping->end - mapping->start)
			return;
	}
}

static bool has_given_up(const struct generated_code *code)
{
	return !code->has_frameless_code && code->miss_count >= MAX_MISSES;
}

static void read_around(struct generated_code *code, const struct generated_place *place)
{
	const uint64_t start = clock_now();

	if (has_given_up(code) || code->spent_until > start + TIME_SHARE * FIRST_ALLOWANCE)
		return;
	learn_functions(code, place);
	if (!find_known(code, place->address))
		learn_traces(code, place);
	code->spent_until = MAX(code->spent_until, start) + TIME_SHARE * (clock_now() - start);
}

struct rule generated_code_rule(struct generated_code *code, const struct generated_place *place)
{
	const struct rule unknown = { .kind = RULE_JIT };
	struct known_function *known = find_known(code, place->address);
	struct rule in_stub;

	if (stub_areas_find_rule(&code->stubs, place->address, &in_stub))
		return in_stub;
	if (known &&
	    !is_still_there(place->tid, known->function.witness_address, known->function.witness)) {
		forget(code, known - code->known.items, known - code->known.items + 1);
		known = NULL;
	}
	if (!known) {
		read_around(code, place);
		known = find_known(code, place->address);
		/* What has just been read may be newer than the sample. */
		if (known && place->seen &&
		    !is_still_there(place->tid, place->address, *place->seen))
			return unknown;
	}
	if (!known || known->function.keeps_frame_pointer) {
		code->miss_count += code->miss_count < MAX_MISSES;
		return unknown;
	}
	code->has_frameless_code = true;
	code->version += !known->was_sampled;
	known->was_sampled = true;
	return rule_table_find(&known->function.rules, place->address);
}

bool generated_code_wants_copies(const struct generated_code *code)
{
	return code && !code->is_left_to_walker && !has_given_up(code);
}
