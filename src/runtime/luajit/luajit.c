#include "runtime/luajit/luajit.h"

#include "unwind/x86/instruction.h"

/* The interpreter's frame, and two more registers that it saves before it jumps to a trace. */
#define TRACE_FRAME_SIZE (80 + 16)
/* The stubs by which traces exit: push $0; jmp; push $1; jmp; push $2; jmp, all to one place. */
#define EXIT_STUBS "\x6a\x00\xeb\x7a\x6a\x01\xeb\x76\x6a\x02\xeb\x72"
/* The VM's global state lies within this distance below r14. */
#define GLOBAL_STATE_SIZE 0x1400
#define LONGEST_HEAD 18
/* The interpreter is one long function, whose unwind data gives one rule. */
#define MIN_INTERPRETER_SIZE (8 << 10)
#define MAX_INTERPRETER_SIZE (32 << 10)
/* push %r13, and so on down to %r8; push %rdi; push %rsi; push %rbp; lea 88(%rsp), %rbp */
#define EXIT_HANDLER \
	"\x41\x55\x41\x54\x41\x53\x41\x52\x41\x51\x41\x50\x57\x56\x55\x48\x8d\x6c\x24\x58"
#define MAX_EXIT_HANDLER_SIZE 512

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

struct exit_handler {
	struct address_range code, call; /* the code ends once rsp is the interpreter's again */
	int64_t coroutine, frame_list;	 /* from r14, and in a coroutine */
};

static bool is_move_to(const struct instruction *move, ZydisRegister to)
{
	return move->decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
	       move->operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
	       move->operands[0].reg.value == to;
}

static bool is_load(const struct instruction *move, ZydisRegister to, ZydisRegister base)
{
	return is_move_to(move, to) && move->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       move->operands[1].mem.base == base;
}

/* False for a build with 32-bit pointers, whose frames are laid out otherwise. */
static bool read_exit_handler(struct image *image, struct exit_handler *handler)
{
	struct instruction next;

	for (uint64_t at = handler->code.start; at - handler->code.start < MAX_EXIT_HANDLER_SIZE &&
						instruction_decode(image, at, &next);
	     at = next.next) {
		if (is_load(&next, ZYDIS_REGISTER_RBP, ZYDIS_REGISTER_R14))
			handler->coroutine = next.operands[1].mem.disp.value;
		else if (instruction_is_call(&next))
			handler->call = (struct address_range){ at, next.next };
		else if (at == handler->call.end &&
			 is_load(&next, ZYDIS_REGISTER_RCX, ZYDIS_REGISTER_RBP))
			handler->frame_list = next.operands[1].mem.disp.value;
		if (is_move_to(&next, ZYDIS_REGISTER_RSP)) {
			handler->code.end = next.next;
			return handler->coroutine && handler->frame_list;
		}
	}
	return false;
}

void luajit_mend_rows(struct image *image, struct address_range function, struct rule_rows *rows,
		      size_t first_row)
{
	const uint64_t size = function.end - function.start;

	if (size < MIN_INTERPRETER_SIZE || size > MAX_INTERPRETER_SIZE ||
	    rows->rows.count != first_row + 1)
		return;

	AUTO_FREE uint8_t *bytes = malloc(size);
	const uint8_t *found = bytes ? memmem(bytes, image_read(image, function.start, bytes, size),
					      EXIT_HANDLER, sizeof(EXIT_HANDLER) - 1)
				     : NULL;

	rows->out_of_memory |= !bytes;
	if (!found)
		return;

	struct exit_handler handler = { .code.start = function.start + (found - bytes) };

	if (!read_exit_handler(image, &handler))
		return;

	struct rule rule = { .kind = RULE_LUAJIT_EXIT,
			     .origin = ORIGIN_ANALYSIS,
			     .base_register = DWARF_R14,
			     .offset = (int32_t)handler.coroutine,
			     .addend = (int16_t)handler.frame_list,
			     .saved_rbp = -16,
			     .saved_rbx = -24 };

	rule_rows_replace(rows, first_row, handler.code, &rule);
	/* r14 is known only in the newest frame. */
	rule.base_register = DWARF_RBP;
	rule.offset = 0;
	rule_rows_replace(rows, first_row, handler.call, &rule);
}
