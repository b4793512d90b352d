#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/hash.h"
#include "perf/event_queue.h"

#define MEGABYTE ((size_t)1024 * 1024)

static uint32_t size_for(uint32_t tag)
{
	return tag % 1000 == 999 ? 300000 : tag % 61;
}

static void add(struct event_queue *queue, uint64_t time, uint32_t tag)
{
	void *room = event_queue_add(queue, time, tag, size_for(tag));

	assert_non_null(room);
	memset(room, (uint8_t)tag, size_for(tag));
}

/* Tags count up as records arrive, so a stable order sorts by time and then by tag. */
static uint32_t drain(struct event_queue *queue, uint64_t until, struct queued_record *last)
{
	uint32_t count = 0;

	for (struct queued_record record; event_queue_pop(queue, until, &record); *last = record) {
		const uint8_t *bytes = record.bytes;

		assert_true(record.time > last->time ||
			    (record.time == last->time && record.tag > last->tag));
		assert_int_equal(record.size, size_for(record.tag));
		assert_int_equal((uintptr_t)bytes % 8, 0);
		assert_true(!record.size || (bytes[0] == (uint8_t)record.tag &&
					     bytes[record.size - 1] == bytes[0]));
		count++;
	}
	return count;
}

static void records_leave_in_stable_time_order(void **state)
{
	struct event_queue *queue = event_queue_new(64 * MEGABYTE);
	struct queued_record last = { 0 };
	uint32_t added = 0, taken = 0;

	(void)state;
	for (uint64_t round = 1; round <= 100; round++) {
		for (int cpu = 0; cpu < 8; cpu++)
			for (uint64_t time = 100 * round; time < 100 * round + 150;
			     time += hash_bytes(&added, sizeof(added)) % 5)
				add(queue, time, added++);
		taken += drain(queue, 100 * round + 99, &last);
		assert_true(last.time <= 100 * round + 99 && taken < added);
	}
	assert_int_equal(taken + drain(queue, UINT64_MAX, &last), added);
	event_queue_free(queue);
}

static void the_cap_releases_the_oldest_early_and_loses_none(void **state)
{
	struct event_queue *queue = event_queue_new(MEGABYTE);
	struct queued_record last = { 0 };
	uint32_t taken = 0;

	(void)state;
	for (uint32_t tag = 0; tag < 50000; tag++) {
		add(queue, tag + 1, tag);
		taken += drain(queue, 0, &last);
		assert_false(event_queue_is_over_cap(queue));
	}
	assert_in_range(taken, 40000, 49999);
	assert_int_equal(taken + drain(queue, UINT64_MAX, &last), 50000);
	add(queue, 1, 1); /* to be freed with the queue */
	event_queue_free(queue);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(records_leave_in_stable_time_order),
		cmocka_unit_test(the_cap_releases_the_oldest_early_and_loses_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
