#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "resolve/stitch.h"
#include "simulated_thread.h"

#define SEEDS 150
#define SAMPLES_PER_SEED 120
#define ALL_SOURCES (USE_LBR | USE_FP | USE_CFI | USE_STITCH)
#define KNOWN_STYLES (STYLE_CFI | STYLE_FRAME_POINTER | STYLE_MEASURED)

struct scenario {
	unsigned styles, lbr_depth, sources;
	unsigned max_depth;
	unsigned moves; /* at most, between two samples */
	bool jumps, drops_records;
};

struct outcome {
	unsigned samples, whole, joined, gaps;
};

/* Fails on a frame that is not live, out of order, or after a hole that is not marked. */
static bool judge(const struct simulated_thread *thread, const struct stitched_stack *stack,
		  struct outcome *outcome)
{
	unsigned next = thread->depth - 1;
	bool has_gap = false;

	for (uint32_t i = 1; i < stack->words.count; i++) {
		const uint64_t word = stack->words.items[i];

		if (word_step(word) == STEP_TARGET)
			continue;
		/* Of a recursion's equal frames, any may be the one that a guess found. */
		while ((has_gap |= word_step(word) == STEP_GUESS) && next &&
		       thread->frames[next].return_addr != word_address(word))
			next--;
		assert_true(next > 0);
		assert_int_equal(word_address(word), thread->frames[next--].return_addr);
	}
	if (stack->end == END_ROOT && !has_gap)
		assert_int_equal(next, 0);
	outcome->gaps += has_gap;
	return stack->end == END_ROOT && !has_gap;
}

static void move(struct simulated_thread *thread, const struct scenario *scenario)
{
	const bool goes_down = simulated_random(thread, scenario->max_depth) >= thread->depth / 2;

	for (unsigned moves = 1 + simulated_random(thread, scenario->moves); moves; moves--) {
		if (goes_down == (simulated_random(thread, 8) > 0) &&
		    thread->depth < scenario->max_depth)
			simulated_call(thread);
		else
			simulated_return(thread);
	}
	if (scenario->jumps && !simulated_random(thread, 8))
		simulated_jump(thread, 1 + simulated_random(thread, 5));
}

static struct outcome run(const struct scenario *scenario)
{
	static struct simulated_thread thread;
	static struct stitched_stack stack;
	static struct trail trail;
	struct walker *walker = walker_new();
	struct outcome outcome = { 0 };

	for (unsigned seed = 1; seed <= SEEDS; seed++) {
		struct stitch_base base = { 0 };

		trail.sequence = 0;
		simulated_init(&thread, seed, scenario->styles, scenario->lbr_depth);
		simulated_call(&thread);
		for (int i = 0; i < SAMPLES_PER_SEED; i++, move(&thread, scenario)) {
			const struct raw_sample sample = simulated_sample(&thread);
			const struct walked_stack walked = walker_walk(
				walker, &(struct walker_input){
						&sample, scenario->sources, simulated_rule, &thread,
						scenario->sources & USE_STITCH ? &trail : NULL });

			if (scenario->drops_records && !simulated_random(&thread, 10))
				continue;
			stitch(&base, &walked, &stack);
			outcome.samples++;
			outcome.whole += judge(&thread, &stack, &outcome);
			outcome.joined += stack.words.count > stack.own_count;
		}
		stitch_base_deinit(&base);
	}
	walker_free(walker);
	return outcome;
}

static void rules_and_frame_pointers_give_every_stack_whole(void **state)
{
	const struct outcome outcome = run(&(struct scenario){ STYLE_CFI | STYLE_FRAME_POINTER, 16,
							       ALL_SOURCES, 110, 60, true });

	(void)state;
	assert_int_equal(outcome.whole, outcome.samples);
}

static void the_lbr_gives_every_stack_that_fits_it(void **state)
{
	const struct outcome outcome = run(&(struct scenario){ KNOWN_STYLES, 32, USE_LBR, 32, 40 });

	(void)state;
	assert_int_equal(outcome.whole, outcome.samples);
}

static void a_search_finds_entries_among_stale_copies(void **state)
{
	const struct outcome outcome =
		run(&(struct scenario){ STYLE_OPAQUE | STYLE_QUIET, 32, ALL_SOURCES, 32, 40 });

	(void)state;
	assert_int_equal(outcome.whole, outcome.samples);
}

static void dead_entries_never_show(void **state)
{
	const struct outcome outcome =
		run(&(struct scenario){ KNOWN_STYLES, 32, ALL_SOURCES, 24, 10, true });

	(void)state;
	assert_true(outcome.whole > outcome.samples / 4);
}

static void stitching_adds_only_true_frames(void **state)
{
	(void)state;
	for (unsigned moves = 6; moves <= 96; moves *= 4) {
		const struct outcome outcome = run(&(struct scenario){
			KNOWN_STYLES, 16, ALL_SOURCES, 110, moves, true, true });

		assert_true(outcome.joined > 0);
	}
}

static void dense_samples_are_stitched_whole(void **state)
{
	const struct outcome outcome =
		run(&(struct scenario){ STYLE_MEASURED, 16, ALL_SOURCES, 110, 8 });

	(void)state;
	assert_true(outcome.joined > outcome.samples / 2);
	assert_int_equal(outcome.whole, outcome.samples);
}

static void any_mixture_is_never_wrong(void **state)
{
	(void)state;
	for (unsigned sources = USE_LBR; sources <= ALL_SOURCES; sources += USE_LBR)
		assert_true(run(&(struct scenario){ UINT32_MAX, 16, sources, 60, 20 }).samples > 0);
}

static void a_skipped_caller_is_marked(void **state)
{
	const struct outcome outcome =
		run(&(struct scenario){ STYLE_FRAME_POINTER | STYLE_QUIET, 0, USE_FP, 20, 20 });

	(void)state;
	assert_true(outcome.gaps > outcome.samples / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_and_frame_pointers_give_every_stack_whole),
		cmocka_unit_test(the_lbr_gives_every_stack_that_fits_it),
		cmocka_unit_test(a_search_finds_entries_among_stale_copies),
		cmocka_unit_test(dead_entries_never_show),
		cmocka_unit_test(stitching_adds_only_true_frames),
		cmocka_unit_test(dense_samples_are_stitched_whole),
		cmocka_unit_test(any_mixture_is_never_wrong),
		cmocka_unit_test(a_skipped_caller_is_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
