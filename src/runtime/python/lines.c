#include "runtime/python/lines.h"

#define NO_LINE_STEP (-128)

enum location_form {
	FORM_NEXT_LINES = 10, /* to 12: the line goes on by 0 to 2. Those before keep it. */
	FORM_NO_COLUMNS = 13,
	FORM_LONG,
	FORM_NO_LINE,
};

/* Up to 3.9: pairs of steps in the bytecode and in the lines. */
static int64_t find_by_steps(struct cursor table, int64_t line, uint32_t position)
{
	for (uint64_t at = 0; table.left >= 2 && (at += cursor_u8(&table)) <= position;)
		line += (int8_t)cursor_u8(&table);
	return line;
}

/* In 3.10: pairs of a range's length and the step to its line. */
static int64_t find_by_ranges(struct cursor table, int64_t line, uint32_t position)
{
	for (uint64_t end = 0; table.left >= 2;) {
		end += cursor_u8(&table);

		const int8_t step = (int8_t)cursor_u8(&table);

		line += step == NO_LINE_STEP ? 0 : step;
		if (position < end)
			return step == NO_LINE_STEP ? 0 : line;
	}
	return 0;
}

/* Six bits a byte, low first, with the sign in the lowest. */
static int64_t read_signed(struct cursor *table)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
		byte = cursor_u8(table);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries of several forms. Only the first byte of each has its top bit set. */
static int64_t find_by_locations(struct cursor table, int64_t line, uint32_t position)
{
	for (uint64_t end = 0; table.left;) {
		const uint8_t head = cursor_u8(&table);
		const unsigned form = head >> 3 & 15;

		if (!(head & 0x80))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_signed(&table);
		else if (form >= FORM_NEXT_LINES && form < FORM_NO_COLUMNS)
			line += form - FORM_NEXT_LINES;
		end += 2 * ((head & 7) + 1);
		if (position < end)
			return form == FORM_NO_LINE || table.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_find_line(unsigned minor, struct cursor table, int32_t first_line,
			  uint32_t position)
{
	const int64_t line = (minor < 10    ? find_by_steps
			      : minor == 10 ? find_by_ranges
					    : find_by_locations)(table, first_line, position);

	return line > 0 && line <= INT32_MAX ? line : 0;
}
