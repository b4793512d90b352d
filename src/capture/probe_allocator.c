#include "capture/probe_allocator.h"

#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "capture/probe_ends.h"
#include "capture/probe_site.h"

#define PRELOAD "LD_PRELOAD"

struct allocator_function {
	const char *name;
	enum allocator_form form;
};

/* C++'s own `new` calls malloc. jemalloc and tcmalloc replace it, in all its forms. */
static const struct allocator_function functions[] = {
	{ "malloc", TAKES_SIZE },
	{ "calloc", TAKES_COUNT_AND_SIZE },
	{ "realloc", RESIZES },
	{ "memalign", TAKES_SIZE_SECOND },
	{ "aligned_alloc", TAKES_SIZE_SECOND },
	{ "posix_memalign", STORES_BLOCK },
	{ "valloc", TAKES_SIZE },
	{ "pvalloc", TAKES_SIZE },
	{ "mallocx", TAKES_SIZE },
	{ "rallocx", RESIZES },
	{ "_Znwm", TAKES_SIZE },
	{ "_Znam", TAKES_SIZE },
	{ "_ZnwmRKSt9nothrow_t", TAKES_SIZE },
	{ "_ZnamRKSt9nothrow_t", TAKES_SIZE },
	{ "_ZnwmSt11align_val_t", TAKES_SIZE },
	{ "_ZnamSt11align_val_t", TAKES_SIZE },
	{ "_ZnwmSt11align_val_tRKSt9nothrow_t", TAKES_SIZE },
	{ "_ZnamSt11align_val_tRKSt9nothrow_t", TAKES_SIZE },
	{ "free", FREES },
	{ "free_sized", FREES },
	{ "free_aligned_sized", FREES },
	{ "dallocx", FREES },
	{ "sdallocx", FREES },
	{ "_ZdlPv", FREES },
	{ "_ZdaPv", FREES },
	{ "_ZdlPvRKSt9nothrow_t", FREES },
	{ "_ZdaPvRKSt9nothrow_t", FREES },
	{ "_ZdlPvm", FREES },
	{ "_ZdaPvm", FREES },
	{ "_ZdlPvSt11align_val_t", FREES },
	{ "_ZdaPvSt11align_val_t", FREES },
	{ "_ZdlPvmSt11align_val_t", FREES },
	{ "_ZdaPvmSt11align_val_t", FREES },
};

/* jemalloc is often linked in under other names, as by Redis and by Rust. */
static const char *const prefixes[] = { "", "je_", "_rjem_" };

struct allocator_search {
	struct probe *probe;
	ARRAY(struct file_key) seen;
	struct error *err;
	int result;
};

struct allocator_entry {
	uint64_t address;
	enum allocator_form form;
};

typedef ARRAY(struct allocator_entry) allocator_entries;

static bool has_function(struct image *image, const char *prefix, const char *name,
			 struct address_range *code)
{
	char symbol[64];

	snprintf(symbol, sizeof(symbol), "%s%s", prefix, name);
	return image_find_function(image, symbol, code) == FUNCTION_PLAIN;
}

/* Each address once, since many names are aliases. False when memory runs out. */
static bool list_entries(struct image *image, const char *prefix, allocator_entries *entries)
{
	struct address_range code;

	if (!has_function(image, prefix, "malloc", NULL))
		return true;
	for (size_t i = 0; i < COUNT_OF(functions); i++) {
		bool is_new = has_function(image, prefix, functions[i].name, &code);

		array_for_each(entry, entries)
			is_new = is_new && entry->address != code.start;
		if (is_new &&
		    !array_push(entries, (struct allocator_entry){ code.start, functions[i].form }))
			return false;
	}
	return true;
}

/* Functions are taken in groups, since `free` needs no exits and posix_memalign exact ones. */
static enum allocator_form group_of(enum allocator_form form)
{
	return form == FREES || form == STORES_BLOCK ? form : TAKES_SIZE;
}

static bool jumps_to_unknown_code(const struct probe_flow *flow)
{
	table_for_each(const struct flow_step, step, &flow->steps)
		if (step->end == END_BY_JUMP && step->is_emulated && !step->import)
			return true;
	return false;
}

static int add_group(struct probe *probe, struct image *image, const char *path,
		     const allocator_entries *entries, enum allocator_form group, struct error *err)
{
	AUTO(call_ends_deinit) struct call_ends ends;

	call_ends_init(&ends, image, path, MEASURE_BYTES);
	ends.convention = CONVENTION_C;
	ends.stays_at_returns = group == STORES_BLOCK;
	array_for_each(entry, entries)
		if (group_of(entry->form) == group)
			probe_flow_add(&ends.flow, entry->address);
	probe_flow_link(&ends.flow);
	array_for_each(entry, entries)
		if (group_of(entry->form) == group && probe_flow_step(&ends.flow, entry->address))
			call_ends_choose_entry(&ends, entry->address, entry->form);
	if (group == TAKES_SIZE && jumps_to_unknown_code(&ends.flow))
		log_notice(
			"the allocator in %s has code with neither symbols nor unwind data, whose allocations are missed; install its debug file",
			text_file_name(path));
	/* Any other jump leads to another allocator, whose own entry takes the call over. */
	table_for_each(struct flow_step, step, &ends.flow.steps)
		if ((step->end == END_BY_JUMP && !probe_flow_returns_argument(step)) ||
		    group == FREES)
			step->end = END_OF_NOTHING;
	call_ends_choose_exits(&ends);
	return call_ends_add_sites(&ends, probe, path, err);
}

static int add_allocator(struct probe *probe, struct image *image, const char *path,
			 struct error *err)
{
	AUTO_ARRAY allocator_entries entries = { 0 };
	AUTO_FREE char *copy = strdup(path);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (!list_entries(image, prefixes[i], &entries))
			return error_no_memory(err);
	if (!entries.count)
		return 0;
	if (!copy || !array_push(&probe->other_paths, copy))
		return error_no_memory(err);
	path = take_pointer(copy);
	return add_group(probe, image, path, &entries, TAKES_SIZE, err) ?:
	       add_group(probe, image, path, &entries, STORES_BLOCK, err) ?:
	       add_group(probe, image, path, &entries, FREES, err);
}

/* musl's loader is its C library, and the system's loader cannot list it. */
static const char *loader_of(struct image *image)
{
	struct image_section path = { 0 };

	image_section(image, ".interp", &path);
	return path.size && !path.bytes[path.size - 1] ? (const char *)path.bytes : NULL;
}

static void consider_file(void *context, const char *path)
{
	struct allocator_search *search = context;
	AUTO(image_release) struct image *image = NULL;
	struct error unreadable;
	struct stat status;

	if (search->result < 0 || stat(path, &status) != 0)
		return;

	const struct file_key file = { status.st_ino, status.st_size };

	array_for_each(seen, &search->seen)
		if (memcmp(seen, &file, sizeof(file)) == 0)
			return;
	if (!array_push(&search->seen, file))
		search->result = error_no_memory(search->err);
	else if (probe_open_image(path, &image, &unreadable) == 0 && image_is_x86_64(image))
		search->result = add_allocator(search->probe, image, path, search->err);
	if (image && loader_of(image))
		consider_file(search, loader_of(image));
}

static void consider_library(struct allocator_search *search, const char *name)
{
	AUTO(probe_deinit) struct probe found = { 0 };
	struct error missing;

	if (probe_find_binary(&found, name, &(id_list){ 0 }, &missing) == 0)
		consider_file(search, found.path);
}

static void consider_preloads(struct allocator_search *search, const char *list)
{
	AUTO_FREE char *copy = list ? strdup(list) : NULL;

	for (char *rest = copy, *name; (name = strsep(&rest, ": "));)
		if (*name)
			consider_library(search, name);
}

static int consider_mapping(void *context, const struct event *event, struct error *err)
{
	char path[PATH_MAX];

	(void)err;
	if (event->kind != EVENT_MAPPING)
		return 0;
	snprintf(path, sizeof(path), "/proc/%u/root%s", event->pid, event->mapping.path);
	consider_file(context, path);
	return 0;
}

/* The command may only be a wrapper, such as env or a shell. */
static void consider_command(struct allocator_search *search, const struct command *command,
			     char *const *words)
{
	command_list_files(command, command->path, consider_file, search);
	consider_library(search, "libc");
	consider_preloads(search, getenv(PRELOAD));
	for (; *words; words++)
		if (strstr(*words, PRELOAD "="))
			consider_preloads(search,
					  strstr(*words, PRELOAD "=") + strlen(PRELOAD "="));
}

int probe_init_allocators(struct probe *probe, const struct targets *targets, char *const *words,
			  struct error *err)
{
	static const char *const libraries[] = { "libc", "libjemalloc", "libtcmalloc",
						 "libtcmalloc_minimal" };
	struct allocator_search search = { probe, .err = err };

	*probe = (struct probe){ PROBE_USER, "--memory", .measure = MEASURE_BYTES };
	if (targets->kind != TARGET_PIDS)
		for (size_t i = 0; i < COUNT_OF(libraries); i++)
			consider_library(&search, libraries[i]);
	else if (targets->command.pid)
		consider_command(&search, &targets->command, words);
	else
		array_for_each(pid, &targets->pids)
			procfs_describe(*pid, 0, &(struct event_sink){ consider_mapping, &search },
					&(struct error){ 0 });
	array_deinit(&search.seen);
	if (!search.result && !probe->sites.count)
		log_notice("the target has no symbol malloc, so only its calls of mmap are seen");
	return search.result;
}
