// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * As much of an instruction decoder as BPF can afford: the kinds that runtimes put around their
 * prologues and epilogues. `code` is the next 8 bytes, with the first in its low bits.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REX_B 1
#define REX_R 4
#define REX_W 8

/* `code` starts at the ModRM byte. */
static inline uint32_t operand_length(uint64_t code)
{
	const uint32_t mode = code >> 6 & 3;
	const bool has_index = mode != 3 && (code & 7) == 4;
	const uint32_t base = (has_index ? code >> 8 : code) & 7;

	if (mode == 2 || (mode == 0 && base == 5))
		return 5 + has_index;
	return 1 + has_index + (mode == 1);
}

/* Machine code numbers rsp 4 and rbp 5. A bit of the REX prefix makes those r12 and r13. */
static inline bool is_stack_register(uint64_t field, bool is_extended)
{
	return (field & 6) == 4 && !is_extended;
}

/* The bytes after the opcode, in `operands`, or 0 if the instruction may not be harmless. */
static inline uint32_t harmless_operands(uint32_t opcode, uint32_t rex, uint64_t operands)
{
	const uint32_t middle = operands >> 3 & 7, length = operand_length(operands);
	const bool is_to_register = (operands & 0xc0) == 0xc0;

	switch (opcode) {
	case 0x70 ... 0x7f: /* a short conditional jump */
		return 1;
	case 0x0f: /* a long one */
		return (operands & 0xf0) == 0x80 ? 5 : 0;
	case 0xb8 ... 0xbf: /* mov of a constant */
		if (is_stack_register(opcode, rex & REX_B))
			return 0;
		return rex & REX_W ? 8 : 4;
	case 0x03: /* add */
	case 0x8b: /* mov, as a load */
	case 0x8d: /* lea */
		return is_stack_register(middle, rex & REX_R) ? 0 : length;
	case 0x89: /* mov, as a store */
		return is_to_register && is_stack_register(operands, rex & REX_B) ? 0 : length;
	case 0x39: /* cmp */
	case 0x3b:
	case 0x85: /* test */
		return length;
	case 0x80: /* cmp with a constant */
	case 0x81:
	case 0x83:
		return middle == 7 ? length + (opcode == 0x81 ? 4 : 1) : 0;
	case 0xf6: /* test with a constant */
	case 0xf7:
		return middle == 0 ? length + (opcode == 0xf7 ? 4 : 1) : 0;
	default:
		return 0;
	}
}

static inline uint32_t nop_length(uint64_t code)
{
	const bool has_prefix = (code & 0xff) == 0x66;

	if ((uint32_t)code == 0xfa1e0ff3) /* endbr64 */
		return 4;
	code >>= 8 * has_prefix;
	if ((code & 0xff) == 0x90)
		return has_prefix + 1;
	return (code & 0xffff) == 0x1f0f ? has_prefix + 2 + operand_length(code >> 16) : 0;
}

/* The length of an instruction that is known to leave rsp and rbp alone, and to go on. Else 0. */
static inline uint32_t harmless_length(uint64_t code)
{
	const uint32_t rex = (code & 0xf0) == 0x40 ? code & 0xff : 0;
	const uint64_t rest = rex ? code >> 8 : code;
	const uint32_t operands = harmless_operands(rest & 0xff, rex, rest >> 8);

	return operands ? !!rex + 1 + operands : nop_length(code);
}

/* How far past its own start a short conditional jump leads. 0 if it is none, or leads back. */
static inline uint32_t forward_branch_distance(uint64_t code)
{
	return (code & 0x80f0) == 0x70 ? 2 + (code >> 8 & 0x7f) : 0;
}

/* Whether these 8 bytes can end in a call. */
static inline bool ends_in_call(uint64_t bytes)
{
#define INDIRECT_CALL_AT(distance) (((bytes >> (64 - 8 * (distance))) & 0x38ff) == 0x10ff)
	return (uint8_t)(bytes >> 24) == 0xe8 || INDIRECT_CALL_AT(2) || INDIRECT_CALL_AT(3) ||
	       INDIRECT_CALL_AT(4) || INDIRECT_CALL_AT(6) || INDIRECT_CALL_AT(7) ||
	       INDIRECT_CALL_AT(8);
#undef INDIRECT_CALL_AT
}

static inline bool is_plain_jump(uint64_t code)
{
	const uint64_t rest = (code & 0xf0) == 0x40 ? code >> 8 : code;

	return (rest & 0xff) == 0xe9 || (rest & 0xff) == 0xeb || (rest & 0x38ff) == 0x20ff;
}

/* The length of an instruction that adds a constant to rsp or subtracts one, or 0. */
static inline uint32_t read_rsp_move(uint64_t code, int64_t *rise)
{
	const uint32_t short_form = 0x200, form = code & 0xffffff & ~short_form;
	const int64_t amount = code & short_form ? (int8_t)(code >> 24) : (int32_t)(code >> 24);

	if (form != 0xc48148 && form != 0xec8148)
		return 0;
	*rise = form == 0xc48148 ? amount : -amount;
	return code & short_form ? 4 : 7;
}
