#include "capture/capture_calls.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "capture/programs_calls.h"

/* The share of one CPU from which the probes' cost is worth advice. */
#define NOTABLE_COST 0.02

void calls_tidy(struct capture *capture)
{
	if (!capture->options->memory)
		return;

	const struct call_counters counts = programs_call_counters(capture->programs);

	capture->run->losses[LOSS_UNTRACKED_BLOCK] = counts.untracked;

	uint64_t live =
		counts.tracked - MIN(counts.tracked, counts.released + capture->forgotten_blocks);

	/* Processes that have ended leave their blocks behind. A search of the table takes long. */
	if (capture->has_new_exits && live > capture->blocks_after_search + BLOCKS_PER_DOUBLING) {
		const uint64_t forgotten = programs_forget_dead_blocks(capture->programs);

		capture->forgotten_blocks += forgotten;
		live -= MIN(live, forgotten);
		capture->blocks_after_search = live;
		capture->has_new_exits = false;
	}
	capture->blocks_after_search = MIN(capture->blocks_after_search, live);
	programs_note_live_blocks(capture->programs, live);
}

static void settle_times(struct capture *capture, const struct call_counters *counts)
{
	const uint64_t unfinished = counts->entered - MIN(counts->returned, counts->entered);

	capture->run->losses[LOSS_UNFINISHED_CALL] = unfinished;
	if (capture->options->slower_than)
		log_notice("%" PRIu64 " calls were timed, of which only the slow ones are samples",
			   counts->returned);
	if (unfinished)
		log_notice(
			"%" PRIu64
			" calls did not return: an exception, longjmp or exit ended them, or they are still under way",
			unfinished);
}

static void settle_memory(struct capture *capture, const struct call_counters *counts)
{
	const struct run *run = capture->run;
	const double cost = (double)counts->traps * (double)counts->shortest;
	const bool is_notable = cost > NOTABLE_COST * (double)(run->end_time - run->start_time);

	capture->run->losses[LOSS_UNTRACKED_BLOCK] = counts->untracked;
	log_notice("%" PRIu64 " allocations and %" PRIu64
		   " frees were seen, whose probes cost the target at least %.3f s%s",
		   counts->returned, counts->frees, cost / NS_PER_SECOND,
		   is_notable ? "; -e page-faults is the cheap view of memory" : "");
	if (!capture->targets.command.pid)
		log_notice("blocks from before the start are unknown, and their frees are ignored");
	if (counts->untracked)
		log_notice("the table of live blocks was full, so live bytes lack %" PRIu64
			   " samples; raise -c",
			   counts->untracked);
}

void calls_settle(struct capture *capture)
{
	if (!capture->options->is_timed && !capture->options->memory)
		return;

	const struct call_counters counts = programs_call_counters(capture->programs);

	if (capture->options->memory)
		settle_memory(capture, &counts);
	else
		settle_times(capture, &counts);
}
