/* Moments of a run, as a clock shows them. Times are nanoseconds since 1970. */
#pragma once

#include <stdint.h>

#define CLOCK_TEXT_SIZE 64

enum clock_style {
	CLOCK_TIME,	     /* "14:03:10.250", in the local time zone */
	CLOCK_DATE_AND_TIME, /* "2031-05-17 14:03:10.250", likewise */
	CLOCK_RFC_3339,	     /* "2031-05-17T12:03:10.250Z" */
};

/* Shows up to 9 digits after the seconds. Returns `text`. */
const char *clock_format(uint64_t time, enum clock_style style, int digits,
			 char text[CLOCK_TEXT_SIZE]);

/* The seconds by which the local clock is ahead of UTC at that time. */
long clock_zone_offset(uint64_t time);
