#include "runtime/luajit/luajit.h"

/* The interpreter's frame, and two more registers that it saves before it jumps to a trace. */
#define TRACE_FRAME_SIZE (80 + 16)
/* The stubs by which traces exit: push $0; jmp; push $1; jmp; push $2; jmp, all to one place. */
#define EXIT_STUBS "\x6a\x00\xeb\x7a\x6a\x01\xeb\x76\x6a\x02\xeb\x72"
/* The VM's global state lies within this distance below r14. */
#define GLOBAL_STATE_SIZE 0x1400
#define LONGEST_HEAD 18

/* add $-SIZE, %rsp, if the trace needs room; then movl $NUMBER, vmstate(%r14). */
static size_t head_length(const uint8_t *bytes, size_t size)
{
	int32_t operands[2];

	if (size < LONGEST_HEAD)
		return 0;

	const size_t store = memcmp(bytes, "\x48\x83\xc4", 3) == 0   ? 4
			     : memcmp(bytes, "\x48\x81\xc4", 3) == 0 ? 7
								     : 0;

	if (memcmp(bytes + store, "\x41\xc7\x86", 3) != 0)
		return 0;
	memcpy(operands, bytes + store + 3, sizeof(operands));
	if (operands[0] >= 0 || operands[0] < -GLOBAL_STATE_SIZE || operands[1] <= 0 ||
	    operands[1] > UINT16_MAX)
		return 0;
	return store + 3 + sizeof(operands);
}

const struct trace_style *luajit_find_trace_style(const uint8_t *bytes, size_t size)
{
	static const struct trace_style style = { { .kind = RULE_OFFSET,
						    .base_register = DWARF_RSP,
						    .offset = TRACE_FRAME_SIZE,
						    .saved_rbp = -16,
						    .saved_rbx = -24 },
						  head_length };

	return memmem(bytes, size, EXIT_STUBS, sizeof(EXIT_STUBS) - 1) ? &style : NULL;
}
