#include "resolve/locks.h"

#include <inttypes.h>
#include <linux/futex.h>

#include <demangle.h>

#include "base/text.h"
#include "binary/variable.h"
#include "capture/probe_function.h"
#include "runtime/runtimes.h"
#include "runtime/script_frame.h"
#include "unwind/code.h"

/* A lock's own functions lie this near to the system call. Those further off are the program's. */
#define TELLING_CALLERS 8
/* What the futex of a mutex holds while some thread waits for it. */
#define MUTEX_IS_CONTENDED 2
#define MAX_NAMED_LOCKS (1 << 16)

/* From USE_AS_MUTEX on they are locks. */
enum futex_use {
	USE_UNKNOWN,	  /* a join, a semaphore and the like */
	USE_BY_CONDITION, /* which ends in a wait for its mutex */
	USE_AS_SIGNAL,	  /* though it can pass for a mutex */
	USE_AS_MUTEX,
	USE_AS_GLIBC_RWLOCK,
	USE_AS_RUST_WRITER,
};

/* Parts of functions' names. The nearest function's first sign counts. C++'s locks call glibc's. */
static const struct {
	const char *part;
	enum futex_use use;
} signs[] = {
	{ "lll_lock_wait", USE_AS_MUTEX },	    { "pthread_mutex_", USE_AS_MUTEX },
	{ "pthread_rwlock_", USE_AS_GLIBC_RWLOCK }, { "lock_contended", USE_AS_MUTEX },
	{ "read_contended", USE_AS_MUTEX },	    { "write_contended", USE_AS_RUST_WRITER },
	{ "pthread_cond_signal", USE_AS_SIGNAL },   { "pthread_cond_broadcast", USE_AS_SIGNAL },
	{ "pthread_cond_", USE_BY_CONDITION },	    { "pthread_barrier_", USE_AS_SIGNAL },
	{ "pthread_once", USE_AS_SIGNAL },
};

struct named_lock {
	uint64_t address;
	uint32_t pid, version; /* of its process's mappings */

	uint32_t location;
};

struct judged_stack {
	uint32_t stack;

	enum futex_use use;
	bool is_in_glibc;  /* in a function of its own, and not in `syscall` */
	uint32_t location; /* of a runtime's lock, if the futex does not tell which it is */
};

void locks_init(struct locks *locks)
{
	*locks = (struct locks){ TABLE_OF(struct named_lock, version),
				 TABLE_OF(struct judged_stack, stack) };
}

void locks_deinit(struct locks *locks)
{
	table_deinit(&locks->locations);
	table_deinit(&locks->stacks);
	debug_file_deinit(&locks->debug);
}

void locks_start_over(struct locks *locks)
{
	table_clear(&locks->locations);
	table_clear(&locks->stacks);
}

/* Like a script's function, a lock is a name with no address in any binary. */
static uint32_t add_name(struct catalog *catalog, const char *name)
{
	static const struct runtime of_locks = { .language = "lock" };
	char text[LOCK_NAME_SIZE + sizeof("[lock ]")];

	snprintf(text, sizeof(text), "[lock %s]", name);
	return script_frame_add(catalog, &of_locks, &(struct script_function){ text, text }, 1);
}

static void list_callers(const struct catalog *catalog, uint32_t stack, struct lock_wait *wait)
{
	for (; stack && wait->caller_count < MAX_WAIT_CALLERS;
	     stack = catalog_frame(catalog, stack)->caller) {
		const uint32_t location = catalog_frame(catalog, stack)->location;
		const struct naming *naming = catalog_naming(catalog, location);

		for (uint32_t i = 0;
		     naming && i < naming->line_count && wait->caller_count < MAX_WAIT_CALLERS;
		     i++) {
			const uint32_t function =
				catalog->lines.items[naming->first_line + i].function;

			wait->callers[wait->caller_count++] = (struct wait_caller){
				catalog_module_name(catalog, catalog_library(catalog, location)),
				catalog_string(catalog, catalog_function(catalog, function)->name)
			};
		}
	}
}

static enum futex_use use_by_callers(const struct lock_wait *wait)
{
	for (size_t caller = 0; caller < MIN(wait->caller_count, TELLING_CALLERS); caller++)
		for (size_t i = 0; i < COUNT_OF(signs); i++)
			if (strstr(wait->callers[caller].function, signs[i].part))
				return signs[i].use;
	return USE_UNKNOWN;
}

/* musl's is "libc.so", and its futexes' values mean other things. */
static bool is_glibc(const char *library)
{
	return text_starts_with(library, "libc.so.") || text_starts_with(library, "libc-") ||
	       text_starts_with(library, "libpthread");
}

static void judge_stack(const struct resolve_context *context, struct judged_stack *judged)
{
	struct lock_wait wait = { 0 };
	char name[LOCK_NAME_SIZE];

	context->namer.name_locations(context->namer.self, context->catalog);
	list_callers(context->catalog, judged->stack, &wait);
	judged->use = use_by_callers(&wait);
	judged->is_in_glibc = wait.caller_count && is_glibc(wait.callers->library) &&
			      strcmp(wait.callers->function, "syscall") != 0;
	if (judged->use > USE_BY_CONDITION || !runtime_waits_for_lock(&wait))
		return;
	judged->use = USE_AS_MUTEX;
	if (wait.taker)
		snprintf(name, sizeof(name), "in %s", wait.taker);
	if (wait.taker || wait.name)
		judged->location = add_name(context->catalog, wait.name ?: name);
}

/* glibc's inner functions have names only in its debug file, so the futex's value has to help. */
static enum futex_use find_use(const struct judged_stack *judged, const struct call_values *futex)
{
	const uint32_t operation = futex->arguments[1] & FUTEX_CMD_MASK;
	const bool looks_like_mutex = judged->is_in_glibc && operation == FUTEX_WAIT &&
				      (uint32_t)futex->arguments[2] == MUTEX_IS_CONTENDED;

	if (operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2)
		return USE_AS_MUTEX;
	if (judged->use == USE_AS_GLIBC_RWLOCK && operation == FUTEX_WAIT)
		return USE_AS_MUTEX; /* musl's, which has one futex */
	return judged->use <= USE_BY_CONDITION && looks_like_mutex ? USE_AS_MUTEX : judged->use;
}

/* A reader-writer lock has two futexes. */
static uint64_t start_of_lock(enum futex_use use, uint64_t futex)
{
	if (use == USE_AS_GLIBC_RWLOCK)
		return futex / 8 * 8 - 8;
	return use == USE_AS_RUST_WRITER ? futex - 4 : futex;
}

static bool find_variable(struct locks *locks, const struct binary *binary, uint64_t address,
			  struct variable *variable)
{
	if (!binary->image || !variable_may_lie_at(binary->image, address))
		return false;
	if (variable_find(binary->image, address, variable))
		return true;
	if (locks->debug_binary != binary->id + 1) {
		debug_file_deinit(&locks->debug);
		locks->debug = probe_debug_file(binary->image, binary->path);
		locks->debug_binary = binary->id + 1;
	}
	return locks->debug.image && variable_find(locks->debug.image, address, variable);
}

/* Only code mappings are known, but a binary's variables keep their distance from its code. */
static void write_name(struct locks *locks, char name[LOCK_NAME_SIZE],
		       const struct process *process, uint64_t address)
{
	struct variable variable;

	snprintf(name, LOCK_NAME_SIZE, "0x%" PRIx64, address);
	array_for_each(mapping, &process->mappings) {
		if (!find_variable(locks, mapping->code->binary,
				   mapping_module_address(mapping, address), &variable))
			continue;

		AUTO_FREE char *demangled = cplus_demangle(variable.name, DMGL_AUTO);

		snprintf(name, LOCK_NAME_SIZE, "%.200s", demangled ?: variable.name);
		if (variable.offset)
			text_append(name, LOCK_NAME_SIZE, "+0x%" PRIx64, variable.offset);
		return;
	}
}

static uint32_t add_location(struct locks *locks, struct catalog *catalog,
			     const struct process *process, uint64_t address)
{
	char name[LOCK_NAME_SIZE];

	if (locks->locations.count == MAX_NAMED_LOCKS)
		table_clear(&locks->locations);

	struct named_lock *lock =
		table_add(&locks->locations,
			  &(struct named_lock){ address, process->pid, process->version }, NULL);

	catalog->out_of_memory |= !lock;
	if (lock && !lock->location) {
		write_name(locks, name, process, address);
		lock->location = add_name(catalog, name);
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
	bool is_new;
	struct judged_stack *judged = table_add(&locks->stacks, &sample->stack, &is_new);

	catalog->out_of_memory |= !judged;
	if (!judged)
		return;
	if (is_new)
		judge_stack(context, judged);

	const enum futex_use use =
		process && futex.arguments[0] ? find_use(judged, &futex) : USE_UNKNOWN;

	if (use < USE_AS_MUTEX) {
		sample->event_type = catalog_add_event_type(
			catalog, &(struct event_type){ catalog_add_string(catalog, "other-waits"),
						       UNIT_IDLE_TIME });
		return;
	}

	const uint32_t location = judged->location
					  ?: add_location(locks, catalog, process,
							  start_of_lock(use, futex.arguments[0]));

	sample->stack = catalog_add_frame(catalog, sample->stack, location, SOURCE_IP);
	sample->flags |= SAMPLE_IS_SPAN;
}
