#include "cli/time_argument.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "cli/capture_arguments.h"

#define BOUND_SIZE 64
#define LAST_YEAR 2500 /* whose nanoseconds since 1970 still fit 64 bits */

/* Takes "14:03", "14:03:10" or "14:03:10.25". Returns what follows, or NULL. */
static const char *take_clock(const char *text, struct tm *time, uint64_t *fraction)
{
	text = strptime(text, "%H:%M", time);
	if (!text || *text != ':')
		return text;
	text = strptime(text, ":%S", time);
	if (!text || *text != '.')
		return text;
	for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)*++text); unit /= 10)
		*fraction += (*text - '0') * unit;
	return text;
}

static bool parse_time_of_day(const char *text, struct time_bound *bound)
{
	struct tm time = { 0 };
	uint64_t fraction = 0;

	text = take_clock(text, &time, &fraction);
	*bound = (struct time_bound){ TIME_OF_DAY, ((time.tm_hour * 60 + time.tm_min) * 60 +
						    time.tm_sec) * NS_PER_SECOND +
							   fraction };
	return text && !*text;
}

/* As in RFC 3339, but with no zone it is local time. */
static bool parse_date(const char *text, struct time_bound *bound)
{
	struct tm time = { .tm_isdst = -1 }, zone = { 0 };
	uint64_t fraction = 0;

	text = strptime(text, "%Y-%m-%d", &time);
	if (!text || (*text != 'T' && *text != ' ') || time.tm_year > LAST_YEAR - 1900)
		return false;
	text = take_clock(text + 1, &time, &fraction);

	const char *end = text && *text ? strptime(text, "%z", &zone) : text;

	if (!end || *end)
		return false;

	const time_t seconds = *text ? timegm(&time) - zone.tm_gmtoff : mktime(&time);

	*bound = (struct time_bound){ TIME_SINCE_EPOCH, seconds * NS_PER_SECOND + fraction };
	return seconds > 0;
}

static bool parse_bound(const char *start, size_t length, struct time_bound *bound)
{
	char text[BOUND_SIZE];

	*bound = (struct time_bound){ length ? TIME_SINCE_START : TIME_OPEN };
	snprintf(text, sizeof(text), "%.*s", (int)length, start);
	return !length || (length < sizeof(text) &&
			   (parse_duration(text, NS_PER_SECOND, &bound->nanoseconds) ||
			    parse_time_of_day(text, bound) || parse_date(text, bound)));
}

/* Times of day may be in either order, since a range may hold a midnight. */
static bool is_in_order(const struct time_range *range)
{
	const struct time_bound *from = &range->from, *until = &range->until;

	if (from->kind == TIME_OF_DAY && until->kind == TIME_OF_DAY)
		return from->nanoseconds != until->nanoseconds;
	return until->kind == TIME_OPEN || until->kind == TIME_OF_DAY ||
	       (from->kind != until->kind && from->kind != TIME_OPEN) ||
	       from->nanoseconds < until->nanoseconds;
}

bool parse_time_range(const char *text, struct time_range *range)
{
	/* A date has dashes of its own, so each is tried as the one that parts the two. */
	for (const char *dash = text; (dash = strpbrk(dash, "-,")); dash++)
		if (parse_bound(text, dash - text, &range->from) &&
		    parse_bound(dash + 1, strlen(dash + 1), &range->until))
			return is_in_order(range);
	return false;
}
