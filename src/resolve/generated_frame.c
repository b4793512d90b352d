#include "resolve/generated_frame.h"

#include <string.h>
#include <sys/uio.h>

#include "unwind/x86/instruction.h"

#define BYTES_BEFORE (16 << 10)
#define BYTES_AFTER (4 << 10)
#define MAX_PROLOGUES 3
#define MAX_OPEN_PATHS 256
#define PROLOGUE_LENGTH 4

/* Offsets count from the first byte that was read. */
struct window {
	uint64_t start;
	size_t size;
	uint8_t bytes[BYTES_BEFORE + BYTES_AFTER];
	bool is_visited[BYTES_BEFORE + BYTES_AFTER];
};

/* push %rbp; mov %rsp, %rbp, in either encoding. */
static bool is_prologue(const uint8_t *code)
{
	return memcmp(code, "\x55\x48\x89\xe5", PROLOGUE_LENGTH) == 0 ||
	       memcmp(code, "\x55\x48\x8b\xec", PROLOGUE_LENGTH) == 0;
}

static bool writes_rbp(const struct instruction *instruction)
{
	for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &instruction->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
		    (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
		    ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64,
						     operand->reg.value) == ZYDIS_REGISTER_RBP)
			return true;
	}
	return false;
}

static bool frame_reaches(struct window *window, size_t body, size_t wanted)
{
	size_t paths[MAX_OPEN_PATHS] = { body }, count = 1;
	struct instruction next;

	while (count) {
		for (size_t at = paths[--count];
		     at < window->size && !window->is_visited[at] &&
		     instruction_decode_bytes(window->bytes + at, window->size - at,
					      window->start + at, &next);
		     at += next.decoded.length) {
			window->is_visited[at] = true;
			/* A call that never returns may run into the next function. */
			if (at + PROLOGUE_LENGTH <= window->size && is_prologue(window->bytes + at))
				break;
			if (wanted - at < next.decoded.length)
				return true;
			if (instruction_is_jump(&next) && next.target && count < MAX_OPEN_PATHS)
				paths[count++] = next.target - window->start;
			if (writes_rbp(&next) || !instruction_falls_through(&next))
				break;
		}
	}
	return false;
}

bool generated_frame_is_built(const struct process *process, uint64_t address)
{
	const struct mapping *mapping = process_find_mapping(process, address);
	struct window window = { address - MIN(address - mapping->start, BYTES_BEFORE) };
	const size_t wanted = address - window.start;
	const size_t size = wanted + MIN(mapping->end - address, BYTES_AFTER);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const struct iovec from = { (void *)window.start, size };
	const ssize_t got = process_vm_readv((pid_t)process->pid,
					     &(struct iovec){ window.bytes, size }, 1, &from, 1, 0);
	unsigned tried = 0;

	window.size = MAX(got, 0);
	for (size_t body = wanted; body >= PROLOGUE_LENGTH && tried < MAX_PROLOGUES; body--) {
		if (!is_prologue(window.bytes + body - PROLOGUE_LENGTH))
			continue;
		if (frame_reaches(&window, body, wanted))
			return true;
		tried++;
	}
	return false;
}
