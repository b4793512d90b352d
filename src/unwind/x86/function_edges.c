#include "unwind/x86/function_edges.h"

#include "unwind/x86/instruction.h"

#define PROLOGUE "\x55\x48\x89\xe5" /* push %rbp; mov %rsp, %rbp */
#define INT3 0xcc
#define RET 0xc3
#define SAMPLE_SIZE (32 << 10)
#define LARGE_FUNCTION (4 << 10)

bool function_edge_at(struct image *image, uint64_t address)
{
	uint8_t bytes[2 + sizeof(PROLOGUE) - 1];

	if (image_read(image, address - 2, bytes, sizeof(bytes)) != sizeof(bytes) ||
	    bytes[2] == INT3)
		return false;
	return (bytes[0] == INT3 && bytes[1] == INT3) ||
	       ((bytes[1] == INT3 || bytes[1] == RET) &&
		memcmp(bytes + 2, PROLOGUE, sizeof(PROLOGUE) - 1) == 0);
}

struct address_range function_edges_find(struct image *image, uint64_t address,
					 struct address_range limits)
{
	uint64_t start = address & -FUNCTION_ALIGNMENT, end = start + FUNCTION_ALIGNMENT;

	while (start > limits.start && !function_edge_at(image, start))
		start -= FUNCTION_ALIGNMENT;
	while (end < limits.end && !function_edge_at(image, end))
		end += FUNCTION_ALIGNMENT;
	return (struct address_range){ MAX(start, limits.start), MIN(end, limits.end) };
}

bool function_edges_are_clear(struct image *image, struct address_range code)
{
	const uint64_t start = (code.start + (code.end - code.start) / 2) & -FUNCTION_ALIGNMENT;
	unsigned count = 0;

	for (uint64_t address = start; address < start + SAMPLE_SIZE; address += FUNCTION_ALIGNMENT)
		count += function_edge_at(image, address);
	return count >= SAMPLE_SIZE / LARGE_FUNCTION;
}
