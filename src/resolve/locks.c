#include "resolve/locks.h"

#include <inttypes.h>
#include <linux/futex.h>

#include <demangle.h>

#include "base/text.h"
#include "binary/variable.h"
#include "runtime/script_frame.h"
#include "unwind/code.h"

/* A lock's own functions lie this near to the system call. Those further off are the program's. */
#define TELLING_CALLERS 5
/* What the futex of a mutex holds while some thread waits for it. */
#define MUTEX_IS_CONTENDED 2
#define MAX_NAMED_LOCKS (1 << 16)

enum futex_use {
	USE_UNKNOWN,
	USE_AS_SIGNAL, /* a condition variable, a join, a semaphore and the like */
	USE_AS_MUTEX,
	USE_AS_GLIBC_RWLOCK,
	USE_AS_RUST_WRITER,
};

/* Parts of functions' names. C++'s locks call glibc's. */
static const struct {
	const char *part;
	enum futex_use use;
} signs[] = {
	{ "lll_lock_wait", USE_AS_MUTEX },	    { "pthread_mutex_", USE_AS_MUTEX },
	{ "pthread_rwlock_", USE_AS_GLIBC_RWLOCK }, { "lock_contended", USE_AS_MUTEX },
	{ "read_contended", USE_AS_MUTEX },	    { "write_contended", USE_AS_RUST_WRITER },
	{ "runtime.lock2", USE_AS_MUTEX },	    { "pthread_cond_", USE_AS_SIGNAL },
	{ "pthread_barrier_", USE_AS_SIGNAL },	    { "pthread_once", USE_AS_SIGNAL },
};

struct named_lock {
	uint64_t address;
	uint32_t pid, version; /* of its process's mappings */

	uint32_t location;
};

void locks_init(struct locks *locks)
{
	locks->locations = TABLE_OF(struct named_lock, version);
}

void locks_deinit(struct locks *locks)
{
	table_deinit(&locks->locations);
}

void locks_start_over(struct locks *locks)
{
	table_clear(&locks->locations);
}

static const char *name_of(const struct resolve_context *context, const struct frame *frame)
{
	struct catalog *catalog = context->catalog;

	if (frame->location && !catalog_naming(catalog, frame->location))
		context->namer.name_locations(context->namer.self, catalog);
	return catalog_string(
		catalog,
		catalog_function(catalog, catalog_real_function(catalog, frame->location))->name);
}

static enum futex_use use_by_callers(const struct resolve_context *context, uint32_t stack)
{
	for (int seen = 0; stack && seen < TELLING_CALLERS; seen++) {
		const struct frame *frame = catalog_frame(context->catalog, stack);
		const char *name = name_of(context, frame);

		for (size_t i = 0; i < COUNT_OF(signs); i++)
			if (strstr(name, signs[i].part))
				return signs[i].use;
		stack = frame->caller;
	}
	return USE_UNKNOWN;
}

/* glibc's inner functions have names only in its debug file, so the futex's value has to help. */
static enum futex_use find_use(const struct resolve_context *context, uint32_t stack,
			       const struct call_values *futex)
{
	const uint32_t operation = futex->arguments[1] & FUTEX_CMD_MASK;
	const struct frame *leaf = catalog_frame(context->catalog, stack);
	const char *library = catalog_module_name(
		context->catalog, catalog_library(context->catalog, leaf->location));
	const enum futex_use use = use_by_callers(context, stack);
	const bool looks_like_mutex = (uint32_t)futex->arguments[2] == MUTEX_IS_CONTENDED &&
				      text_starts_with(library, "libc.") &&
				      strcmp(name_of(context, leaf), "syscall") != 0;

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
		return USE_AS_MUTEX;
	return use == USE_UNKNOWN && looks_like_mutex ? USE_AS_MUTEX : use;
}

/* A reader-writer lock has two futexes. */
static uint64_t start_of_lock(enum futex_use use, uint64_t futex)
{
	if (use == USE_AS_GLIBC_RWLOCK)
		return futex / 8 * 8 - 8;
	return use == USE_AS_RUST_WRITER ? futex - 4 : futex;
}

/* Only code mappings are known, but a binary's variables keep their distance from its code. */
static void write_name(char *name, size_t size, const struct process *process, uint64_t address)
{
	struct variable variable;

	snprintf(name, size, "[lock 0x%" PRIx64 "]", address);
	array_for_each(mapping, &process->mappings) {
		const struct image *image = mapping->code->binary->image;

		if (!image ||
		    !variable_find(image, mapping_module_address(mapping, address), &variable))
			continue;

		AUTO_FREE char *demangled = cplus_demangle(variable.name, DMGL_AUTO);

		snprintf(name, size, "[lock %.200s", demangled ?: variable.name);
		if (variable.offset)
			text_append(name, size, "+0x%" PRIx64, variable.offset);
		text_append(name, size, "]");
		return;
	}
}

static uint32_t add_location(struct locks *locks, struct catalog *catalog,
			     const struct process *process, uint64_t address)
{
	/* Like a script's function, a lock is a name with no address in any binary. */
	static const struct runtime of_locks = { .language = "lock" };
	char name[256];

	if (locks->locations.count == MAX_NAMED_LOCKS)
		locks_start_over(locks);

	struct named_lock *lock =
		table_add(&locks->locations,
			  &(struct named_lock){ address, process->pid, process->version }, NULL);

	catalog->out_of_memory |= !lock;
	if (lock && !lock->location) {
		write_name(name, sizeof(name), process, address);
		lock->location = script_frame_add(catalog, &of_locks,
						  &(struct script_function){ name, name }, 1);
	}
	return lock ? lock->location : 0;
}

/* A sleep that was under way at the start comes with its registers instead. */
static struct call_values read_futex_call(const struct raw_sample *raw)
{
	const uint64_t *registers = raw->registers;

	if (raw->call)
		return *raw->call;
	if (!registers)
		return (struct call_values){ 0 };
	return (struct call_values){ { registers[DWARF_RDI], registers[DWARF_RSI],
				       registers[DWARF_RDX] } };
}

void locks_classify(struct locks *locks, const struct resolve_context *context,
		    const struct process *process, const struct raw_sample *raw,
		    struct sample *sample)
{
	struct catalog *catalog = context->catalog;
	const struct call_values futex = read_futex_call(raw);
	const enum futex_use use = process && futex.arguments[0]
					   ? find_use(context, sample->stack, &futex)
					   : USE_UNKNOWN;

	if (use == USE_UNKNOWN || use == USE_AS_SIGNAL) {
		sample->event_type = catalog_add_event_type(
			catalog, &(struct event_type){ catalog_add_string(catalog, "other-waits"),
						       UNIT_IDLE_TIME });
		return;
	}

	const uint32_t location =
		add_location(locks, catalog, process, start_of_lock(use, futex.arguments[0]));

	sample->stack = catalog_add_frame(catalog, sample->stack, location, SOURCE_IP);
	sample->flags |= SAMPLE_IS_SPAN;
}
