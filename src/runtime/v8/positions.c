#include "runtime/v8/positions.h"

#define INLINING_SIZE 16

struct position {
	uint32_t offset;
	uint32_t inlining; /* the inlined call that it lies in, counted from 1; else 0 */
};

/* Bit 0 marks a place in V8's own source. Then come 30 bits of offset + 1, and the inlining. */
static struct position unpack(uint64_t packed)
{
	return (struct position){ packed & 1 ? POSITION_UNKNOWN : (packed >> 1 & 0x3fffffff) - 1,
				  (uint16_t)(packed >> 31) };
}

static int64_t read_zigzag(struct cursor *table)
{
	const uint64_t value = cursor_uleb(table);

	return (int64_t)(value >> 1 ^ -(value & 1));
}

static struct position find_position(const struct v8_positions *positions, uint32_t code_offset)
{
	struct cursor table = positions->table;
	uint64_t offset = -1ULL, packed = 0;

	while (table.left && code_offset != POSITION_UNKNOWN) {
		offset += cursor_uleb(&table) >> positions->flag_bits;

		const int64_t change = read_zigzag(&table);

		if (table.failed || (int64_t)offset > code_offset)
			break;
		packed += change;
	}
	return unpack(packed);
}

void v8_calls_by_position(const struct v8_positions *positions, uint32_t code_offset,
			  struct v8_calls *calls)
{
	struct position position = find_position(positions, code_offset);

	for (calls->count = 0; position.inlining; calls->count++) {
		struct cursor entry = positions->inlinings;

		cursor_take(&entry, (position.inlining - 1ULL) * INLINING_SIZE);

		const uint64_t call_site = cursor_uint(&entry, sizeof(call_site));
		const uint32_t function = cursor_uint(&entry, sizeof(function)) + 1;

		if (entry.failed || calls->count == V8_MAX_CALLS - 1) {
			calls->count = 0;
			return;
		}
		calls->items[calls->count] = (struct v8_call){ function, position.offset };
		position = unpack(call_site);
	}
	calls->items[calls->count++] = (struct v8_call){ 0, position.offset };
}
