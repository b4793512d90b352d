#include "unwind/x86/far_jumps.h"

#include "base/scope.h"

#define PIECE_SIZE (256 << 10)
#define LONGEST_JUMP 6
/* Bounds what a range that the whole binary jumps to can cost. */
#define MAX_LISTED_SIZE (2 << 20)

/* jmp, or a conditional jump, with a distance of four bytes. `last` is the opcode's last byte. */
static bool is_long_jump(const uint8_t *last)
{
	return last[0] == 0xe9 || ((last[0] & 0xf0) == 0x80 && last[-1] == 0x0f);
}

/* Ranges come in order of their starts. Returns how many bytes are new. */
static uint64_t add_range(range_list *ranges, struct address_range range)
{
	if (!ranges->count || range.start > array_last(ranges)->end) {
		ranges->items[ranges->count++] = range;
		return range.end - range.start;
	}

	const uint64_t growth = range.end - MIN(range.end, array_last(ranges)->end);

	array_last(ranges)->end += growth;
	return growth;
}

static bool scan(struct image *image, struct address_range code, struct address_range target,
		 uint64_t margin, range_list *ranges)
{
	AUTO_FREE uint8_t *bytes = malloc(PIECE_SIZE + LONGEST_JUMP);
	uint64_t listed = 0;

	for (uint64_t start = code.start; bytes && start < code.end; start += PIECE_SIZE) {
		const size_t size = image_read(
			image, start, bytes, MIN(PIECE_SIZE + LONGEST_JUMP - 1, code.end - start));

		for (size_t i = 1; i + 5 <= size && listed < MAX_LISTED_SIZE; i++) {
			const uint64_t end = start + i + 5;
			int32_t distance;

			memcpy(&distance, bytes + i + 1, sizeof(distance));
			if (end + distance - target.start >= target.end - target.start ||
			    !is_long_jump(bytes + i))
				continue;
			if (!array_reserve(ranges, 1))
				return false;
			listed += add_range(
				ranges, (struct address_range){ end - MIN(end - code.start, margin),
								MIN(end + margin, code.end) });
		}
	}
	return bytes;
}

bool far_jumps_list_sources(struct image *image, struct address_range code,
			    struct address_range target, uint64_t margin, range_list *ranges)
{
	if (!scan(image, (struct address_range){ code.start, target.start }, target, margin,
		  ranges) ||
	    !array_reserve(ranges, 1))
		return false;
	add_range(ranges, target);
	return scan(image, (struct address_range){ target.end, code.end }, target, margin, ranges);
}
