#include "output/clock_text.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

const char *clock_format(uint64_t time, enum clock_style style, int digits,
			 char text[CLOCK_TEXT_SIZE])
{
	const time_t seconds = (time_t)(time / NS_PER_SECOND);
	struct tm parts = { 0 };
	char fraction[sizeof(".999999999")];

	(style == CLOCK_RFC_3339 ? gmtime_r : localtime_r)(&seconds, &parts);
	strftime(text, CLOCK_TEXT_SIZE,
		 style == CLOCK_TIME	   ? "%T"
		 : style == CLOCK_RFC_3339 ? "%FT%T"
					   : "%F %T",
		 &parts);
	snprintf(fraction, sizeof(fraction), ".%09" PRIu64, time % NS_PER_SECOND);
	text_append(text, CLOCK_TEXT_SIZE, "%.*s%s", digits ? digits + 1 : 0, fraction,
		    style == CLOCK_RFC_3339 ? "Z" : "");
	return text;
}

long clock_zone_offset(uint64_t time)
{
	const time_t seconds = (time_t)(time / NS_PER_SECOND);
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	return parts.tm_gmtoff;
}
