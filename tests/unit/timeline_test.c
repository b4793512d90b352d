/* Slices of time, and what is worked out from the times and stacks of sleeps. */
#include "analysis/activity.h"
#include "analysis/waits.h"
#include "base/clock.h"
#include "made_profile.h"

#define START NS_PER_SECOND

static void add_sleeps(struct made_profile *made, const char *frames, uint32_t tid, unsigned count,
		       uint64_t from_ms, uint64_t milliseconds)
{
	made_add(made, frames, count,
		 (struct sample){ .time = START + from_ms * NS_PER_MS,
				  .period = milliseconds * NS_PER_MS,
				  .thread = made_thread(made, "app", 1, tid),
				  .state = STATE_BLOCKED });
}

static struct made_profile *ten_seconds_off_the_cpu(void **state)
{
	struct made_profile *made = *state;

	made->run = (struct run){ .mode = MODE_OFF_CPU,
				  .start_time = START,
				  .end_time = START + 10 * NS_PER_SECOND };
	return made;
}

static void a_sleep_keeps_its_place_as_slices_widen(void **state)
{
	struct made_profile *made = ten_seconds_off_the_cpu(state);
	AUTO(activity_deinit) struct activity activity = { 0 };
	struct error err;

	made->profile.timeline.options.max_slices = 10;
	add_sleeps(made, "main nap", 1, 1, 5, 30);
	add_sleeps(made, "main nap", 1, 1, 900, 2350);
	assert_int_equal(profile_finish(&made->profile, &err), 0);
	assert_true(activity_measure(&activity, made_view(made)));
	assert_int_equal(activity.slice_time, NS_PER_SECOND);
	assert_int_equal(activity.slices.count, 10);

	const uint64_t milliseconds[10] = { 130, 1000, 1000, 250 };

	for (size_t i = 0; i < COUNT_OF(milliseconds); i++) {
		assert_int_equal(activity.slices.items[i].weight, milliseconds[i] * NS_PER_MS);
		assert_int_equal(activity.slices.items[i].samples, i ? 0 : 2);
	}
}

static void any_time_fits_the_slices(void **state)
{
	struct made_profile *made = ten_seconds_off_the_cpu(state);
	AUTO(activity_deinit) struct activity activity = { 0 };

	made->profile.timeline.options.max_slices = 1000;
	made_add(made, "a", 1,
		 (struct sample){ .time = 1, .period = INT64_MAX, .state = STATE_BLOCKED });
	made_add(made, "b", 1,
		 (struct sample){ .time = UINT64_MAX, .period = 9, .state = STATE_BLOCKED });
	assert_true(activity_measure(&activity, made_view(made)));
	assert_in_range(activity.slices.count, 1, 1000);
}

static void waits_are_told_apart_and_idle_threads_set_aside(void **state)
{
	static const struct {
		const char *frames;
		unsigned count, milliseconds;
		enum wait_kind kind;
		bool is_idle;
	} cases[] = {
		{ "main stuck pthread_mutex_lock k:futex_wait", 1, 10000, WAIT_LOCK },
		{ "main load k:asm_exc_page_fault k:io_schedule", 1, 9000, WAIT_PAGE_FAULT },
		{ "main save k:ext4_sync_file k:mutex_lock", 1, 8500, WAIT_DISK },
		{ "main LockAcquire ProcSleep k:do_epoll_wait", 100, 80, WAIT_LOCK },
		{ "main secure_read k:do_epoll_wait", 100, 70, WAIT_NETWORK },
		{ "main thread_clock BlockUntil k:do_epoll_wait", 100, 60, WAIT_POLL },
		{ "main pool pthread_cond_wait k:futex_wait", 1, 10000, WAIT_LOCK, true },
		{ "main tick k:do_nanosleep", 9, 1000, WAIT_TIMER, true },
	};
	struct made_profile *made = ten_seconds_off_the_cpu(state);
	AUTO(waits_deinit) struct waits waits = { 0 };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		add_sleeps(made, cases[i].frames, i + 1, cases[i].count, 0, cases[i].milliseconds);
	assert_true(waits_gather(&waits, made_view(made)));
	assert_int_equal(waits.places.count, COUNT_OF(cases));
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(waits.places.items[i].kind, cases[i].kind);
		assert_int_equal(waits.places.items[i].is_idle, cases[i].is_idle);
	}
	assert_int_equal(waits.total, 48500 * NS_PER_MS);
}

static void a_lone_sleeper_is_not_idle(void **state)
{
	struct made_profile *made = ten_seconds_off_the_cpu(state);

	add_sleeps(made, "main nap k:do_nanosleep", 1, 1, 0, 10000);
	assert_holds(made_report(made, FORMAT_TEXT), "100.00%   10.00 s  timer       100% in nap");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MADE_PROFILE_TEST(a_sleep_keeps_its_place_as_slices_widen),
		MADE_PROFILE_TEST(any_time_fits_the_slices),
		MADE_PROFILE_TEST(waits_are_told_apart_and_idle_threads_set_aside),
		MADE_PROFILE_TEST(a_lone_sleeper_is_not_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
