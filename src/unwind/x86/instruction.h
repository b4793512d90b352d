/* Decodes x86-64 instructions from a binary. */
#pragma once

#include <Zydis/Zydis.h>

#include "binary/image.h"

/* pause; lfence: where a retpoline holds the processor while it speculates. */
#define SPECULATION_TRAP "\xf3\x90\x0f\xae\xe8"
/* Compilers start functions at a multiple of this, except those that are cold. */
#define FUNCTION_ALIGNMENT 16

struct instruction {
	uint64_t address, next;
	uint64_t target; /* of a direct call or jump; else 0 */
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* False if the bytes there are missing, or no instruction. */
bool instruction_decode(struct image *image, uint64_t address, struct instruction *instruction);
bool instruction_decode_bytes(const uint8_t *bytes, size_t size, uint64_t address,
			      struct instruction *instruction);

static inline bool instruction_is_call(const struct instruction *instruction)
{
	return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CALL;
}

static inline bool instruction_is_jump(const struct instruction *instruction)
{
	return instruction->decoded.meta.category == ZYDIS_CATEGORY_COND_BR ||
	       instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP;
}

/* Whether it is there to stop a program that gets so far. */
bool instruction_is_trap(const struct instruction *instruction);

/* Whether the one after it can run next. */
bool instruction_falls_through(const struct instruction *instruction);

/*
 * Finds the call that returns to this address. `length` is the call's where that is known, else 0.
 * Code cannot be decoded backwards for sure, so without it a direct call into the binary is
 * preferred.
 */
bool instruction_find_call(struct image *image, uint64_t return_addr, unsigned length,
			   struct instruction *call);

/* The first address from `address` on that holds no filler between functions. */
uint64_t skip_padding(struct image *image, uint64_t address, uint64_t end);

bool image_has_code_at(const struct image *image, uint64_t address);
