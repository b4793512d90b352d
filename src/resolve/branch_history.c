#include "resolve/branch_history.h"

#include <linux/perf_event.h>

#include "resolve/kernel_frames.h"
#include "unwind/x86/branch_check.h"

/* Where there are no instructions to look at, a longer run is taken to have lost an entry. */
#define MAX_RUN_BYTES (64 << 10)

/* The flags of struct perf_branch_entry, some of which are newer than the build's headers. */
#define FLAG_MISPREDICTED (1 << 0)
#define FLAG_PREDICTED (1 << 1)
#define FLAG_ABORT (1 << 3)
#define FLAGS_CYCLES(flags) ((flags) >> 4 & 0xffff)
#define FLAGS_TYPE(flags) ((flags) >> 20 & 0xf)
#define FLAGS_ARE_OF_WRONG_PATH(flags) (((flags) >> 24 & 3) == 1)

/* One end of a branch. */
struct place {
	uint32_t location;
	uint64_t address;    /* in its module */
	struct image *image; /* NULL if its instructions cannot be read */
};

static const struct place nowhere;

struct counter {
	const struct resolve_context *context;
	const struct stack_scope *scope;
	struct branch_count owner;

	/* The entry after this one in time. Without a location, no run leads to it. */
	struct place next;
	uint64_t next_cycles;
};

static bool is_kernel(uint64_t address)
{
	return address >> 63;
}

static struct place find_place(const struct counter *counter, uint64_t address)
{
	if (is_kernel(address))
		return (struct place){ kernel_add_location(counter->context, address, true),
				       address };

	const struct code_address where = scope_find(counter->scope, address);
	struct image *image = where.code ? where.code->binary->image : NULL;
	const bool can_decode = image && image_is_x86_64(image);

	return (struct place){ scope_add_location(counter->scope, where, AT_INSTRUCTION),
			       where.address, can_decode ? image : NULL };
}

static enum branch_kind recorded_kind(const struct taken_branch *entry)
{
	static const uint8_t kinds[16] = {
		[PERF_BR_COND] = BRANCH_CONDITIONAL,
		[PERF_BR_UNCOND] = BRANCH_JUMP,
		[PERF_BR_IND] = BRANCH_INDIRECT_JUMP,
		[PERF_BR_CALL] = BRANCH_CALL,
		[PERF_BR_IND_CALL] = BRANCH_INDIRECT_CALL,
		[PERF_BR_RET] = BRANCH_RETURN,
		[PERF_BR_SYSCALL] = BRANCH_TRAP,
		[PERF_BR_SYSRET] = BRANCH_TRAP,
		[PERF_BR_ERET] = BRANCH_TRAP,
		[PERF_BR_IRQ] = BRANCH_TRAP,
	};

	if (is_kernel(entry->from) != is_kernel(entry->to) || (entry->flags & FLAG_ABORT))
		return BRANCH_TRAP;
	return kinds[FLAGS_TYPE(entry->flags)];
}

/* A live capture wants only the program's own code, and no kernel addresses in its recording. */
static bool is_wanted(const struct counter *counter, const struct taken_branch *entry)
{
	const struct process *process = counter->scope->process;

	if (counter->context->is_live)
		return process_find_mapping(process, entry->from) &&
		       process_find_mapping(process, entry->to);
	return entry->from || entry->to; /* else an empty slot */
}

/* False if the binary has no such branch, as when the entry is from before an exec. */
static bool decode_kind(struct place from, struct place to, uint32_t *kind)
{
	uint64_t target;

	if (!from.image || *kind == BRANCH_TRAP || !image_is_intact(from.image))
		return true;
	*kind = branch_kind_at(from.image, from.address, &target);
	return *kind != BRANCH_UNKNOWN &&
	       (!target || to.image != from.image || target == to.address);
}

static bool may_be_run(const struct catalog *catalog, struct place start, struct place end)
{
	const struct location *first = catalog_location(catalog, start.location);
	const struct location *last = catalog_location(catalog, end.location);

	return end.location && first->module == last->module && first->version == last->version &&
	       end.address - start.address < MAX_RUN_BYTES;
}

/* The instructions are read only for what has not been counted before. */
static bool confirm(const struct counter *counter, struct place from, struct place to,
		    struct branch_count *branch)
{
	const struct table *known = &counter->scope->catalog->branches;

	if (table_find(known, branch))
		return true;
	if (branch->run_end && to.image &&
	    !code_runs_straight(to.image, to.address, counter->next.address))
		branch->run_end = 0;
	return decode_kind(from, to, &branch->kind);
}

/* Returns the place of the branch, if a run can end there. */
static struct place count_entry(const struct counter *counter, const struct taken_branch *entry)
{
	struct catalog *catalog = counter->scope->catalog;
	const struct place from = find_place(counter, entry->from);
	const struct place to = find_place(counter, entry->to);
	struct branch_count branch = counter->owner;

	branch.from = from.location;
	branch.to = to.location;
	branch.kind = recorded_kind(entry);
	if (branch.kind != BRANCH_TRAP && may_be_run(catalog, to, counter->next))
		branch.run_end = counter->next.location;
	if (!confirm(counter, from, to, &branch))
		return nowhere;

	const uint64_t cycles = branch.run_end ? counter->next_cycles : 0;

	branch.sums = (struct branch_sums){
		.count = 1,
		.judged = !!(entry->flags & (FLAG_MISPREDICTED | FLAG_PREDICTED)),
		.mispredicted = !!(entry->flags & FLAG_MISPREDICTED),
		.timed = !!cycles,
		.cycles = cycles,
	};
	catalog_count_branch(catalog, &branch);
	return branch.kind == BRANCH_TRAP ? nowhere : from;
}

/* A recording that counted each thread apart would grow with every short-lived one. */
static uint32_t choose_owner(const struct resolve_context *context, uint32_t thread)
{
	const struct thread pool = thread_pool_of(*catalog_thread(context->catalog, thread));

	return context->is_live ? catalog_add_thread(context->catalog, &pool) : thread;
}

void branch_history_count(const struct resolve_context *context, const struct stack_scope *scope,
			  const struct raw_sample *raw, const struct sample *sample)
{
	const struct branch_history *history = &raw->history;

	/* Each sample of a long system call would bring the same user branches again. */
	if (!history->count || (context->is_live && raw->kernel.count))
		return;

	struct counter counter = { context, scope,
				   .owner = { choose_owner(context, sample->thread),
					      sample->event_type } };

	for (uint32_t i = 0; i < history->count; i++) {
		const struct taken_branch *entry = &history->items[i];

		if (FLAGS_ARE_OF_WRONG_PATH(entry->flags))
			continue;
		if (history->is_partial)
			counter.next.location = 0;
		counter.next = is_wanted(&counter, entry) ? count_entry(&counter, entry) : nowhere;
		counter.next_cycles = FLAGS_CYCLES(entry->flags);
	}
}
