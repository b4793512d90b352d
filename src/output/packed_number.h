/* Numbers as web/stacks.js reads them. Millions load far faster as plain characters than as JSON.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define PACKED_DIGIT_BITS 5
#define PACKED_LAST_DIGIT '>'
#define PACKED_OTHER_DIGIT '^'

/* Low digits come first. */
static inline void write_packed(FILE *file, uint64_t number)
{
	for (; number >> PACKED_DIGIT_BITS; number >>= PACKED_DIGIT_BITS)
		fputc_unlocked(PACKED_OTHER_DIGIT + (int)(number % (1 << PACKED_DIGIT_BITS)), file);
	fputc_unlocked(PACKED_LAST_DIGIT + (int)number, file);
}
