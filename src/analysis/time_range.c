#include "analysis/time_range.h"

#include <sys/param.h>

#include "base/clock.h"

#define NS_PER_HOUR (3600 * NS_PER_SECOND)

/* Since 1970: when the local clock shows that time, some days after the day that holds `moment`. */
static uint64_t on_day(uint64_t time_of_day, uint64_t moment, int days_later)
{
	const time_t seconds = (time_t)(moment / NS_PER_SECOND);
	const int since_midnight = (int)(time_of_day / NS_PER_SECOND);
	struct tm day = { 0 };

	localtime_r(&seconds, &day);
	day.tm_mday += days_later;
	day.tm_hour = since_midnight / 3600;
	day.tm_min = since_midnight / 60 % 60;
	day.tm_sec = since_midnight % 60;
	day.tm_isdst = -1;
	return (uint64_t)mktime(&day) * NS_PER_SECOND + time_of_day % NS_PER_SECOND;
}

static uint64_t first_after(uint64_t time_of_day, uint64_t moment)
{
	const uint64_t today = on_day(time_of_day, moment, 0);

	return today > moment ? today : on_day(time_of_day, moment, 1);
}

static uint64_t last_before(uint64_t time_of_day, uint64_t moment)
{
	const uint64_t today = on_day(time_of_day, moment, 0);

	return today < moment ? today : on_day(time_of_day, moment, -1);
}

static uint64_t since_epoch(const struct time_bound *bound, uint64_t start)
{
	return bound->kind == TIME_SINCE_EPOCH ? bound->nanoseconds : start + bound->nanoseconds;
}

struct time_span time_range_resolve(const struct time_range *range, uint64_t start)
{
	const bool has_end = range->until.kind != TIME_OPEN;
	uint64_t from = since_epoch(&range->from, start), until = since_epoch(&range->until, start);

	if (time_range_needs_date(range) && !start)
		return (struct time_span){ 0, 0 };
	/* A time of day comes every day. A range ends at its first chance, and may begin early. */
	if (range->until.kind == TIME_OF_DAY)
		until = first_after(range->until.nanoseconds,
				    range->from.kind == TIME_OF_DAY ? start : from);
	if (range->from.kind == TIME_OF_DAY)
		from = has_end ? last_before(range->from.nanoseconds, until)
			       : first_after(range->from.nanoseconds, start - NS_PER_HOUR);
	return (struct time_span){ MAX(from, start) - start,
				   has_end ? MAX(until, start) - start : UINT64_MAX };
}
