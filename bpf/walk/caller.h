// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of the walker: what a rule says of the caller's return address and registers. */
#pragma once

#include "bpf/runtime/luajit.h"

#define CALLEE_SAVED (1 << DWARF_RBP | 1 << DWARF_RBX)
#define SCRATCH_REGISTERS 0x0f37 /* rax, rdx, rcx, rsi, rdi, and r8 to r11 */

static inline bool register_is_known(const struct walk *s, unsigned number)
{
	return s->known_registers >> (number % GENERAL_REGISTERS) & 1;
}

static inline uint64_t register_value(const struct walk *s, unsigned number)
{
	return s->registers[number % GENERAL_REGISTERS];
}

/*
 * What a step by the rule must prove. A stated rule is enough. For one from analysis, user space
 * checks that the slot's call fits. STEP_LEAF means that the rule only says where to look: the LBR
 * or an earlier stack must agree.
 */
static inline enum step_kind vouched_step(const struct walk *s)
{
	if (rule_is_stated(&s->rule) && (s->sources & USE_CFI))
		return STEP_CFI;
	if ((s->rule.flags & RULE_KEEPS_FP) && (s->sources & USE_FP))
		return STEP_FP;
	if ((s->rule.origin == ORIGIN_ANALYSIS || s->rule.origin == ORIGIN_ABI) &&
	    (s->sources & USE_CODE))
		return STEP_CODE;
	return STEP_LEAF;
}

static inline bool load_or_note(struct walker *w, uint64_t address)
{
	if (walk_load(w, address))
		return true;
	w->walk.read_failed = true;
	return false;
}

static inline bool load_candidate(struct walker *w, uint64_t slot)
{
	if (!load_or_note(w, slot))
		return false;
	w->walk.candidate = (struct stack_slot){ slot, w->walk.loaded };
	walk_unhook(w);
	return true;
}

static inline bool compute_cfa(struct walker *w)
{
	struct walk *s = &w->walk;
	const struct rule *rule = &s->rule;

	if (!register_is_known(s, rule->base_register))
		return false;
	s->cfa = register_value(s, rule->base_register) + rule->offset;
	switch (rule->kind) {
	case RULE_OFFSET:
	case RULE_CLONE:
	case RULE_GO_STAND_IN:
	case RULE_GO_CALLBACK:
		return true;
	case RULE_LUAJIT_EXIT:
		return find_luajit_frame(w);
	case RULE_PLT:
		s->cfa += (int32_t)(s->pc & 15) >= rule->addend ? 8 : 0;
		return true;
	case RULE_LOAD:
		if (rule->flags & RULE_HAS_INDEX) {
			if (!register_is_known(s, rule->extra_register))
				return false;
			s->cfa += 8 * register_value(s, rule->extra_register);
		}
		if (!load_or_note(w, s->cfa))
			return false;
		s->cfa = s->loaded + rule->addend;
		return true;
	default:
		return false;
	}
}

/* Sets the CFA and the candidate. */
static inline bool locate_by_rule(struct walker *w)
{
	struct walk *s = &w->walk;

	if (!compute_cfa(w))
		return false;
	if (s->rule.flags & RULE_RETURN_IN_REGISTER) {
		s->candidate = (struct stack_slot){ 0, register_value(s, s->rule.extra_register) };
		return register_is_known(s, s->rule.extra_register);
	}
	/* Stacks grow down, unless unwind data says that the caller is on another one. */
	return (s->cfa > s->registers[DWARF_RSP] || rule_is_stated(&s->rule)) &&
	       load_candidate(w, s->cfa - 8 + (s->rule.kind == RULE_OFFSET ? s->rule.addend : 0));
}

static inline void restore_register(struct walker *w, enum cpu_register number, int16_t saved,
				    bool by_rbp)
{
	struct walk *s = &w->walk;
	const uint64_t rbp = s->registers[DWARF_RBP], rsp = s->registers[DWARF_RSP];
	const uint64_t address = (by_rbp ? rbp : s->cfa) + saved;

	/* Compilers do not describe an epilogue's pops. After them, rbp has left the frame. */
	if (by_rbp ? rbp < rsp || rbp >= s->cfa : saved == REGISTER_KEPT)
		return;
	if (saved != REGISTER_LOST && walk_load(w, address)) {
		s->registers[number] = s->loaded;
		s->known_registers |= 1U << number;
	} else if (saved == REGISTER_LOST || address >= rsp) {
		/* A slot below rsp was popped, and a copy of the stack may lack it. */
		s->known_registers &= ~(1U << number);
	}
}

/* Gives the registers the values that they have in the caller. */
static inline void restore_registers(struct walker *w)
{
	struct walk *s = &w->walk;
	/*
	 * Assembly may keep its CFA in a scratch register across a call to a helper that it knows
	 * to leave that alone, as OpenSSL's AES-GCM does. No other rule asks for these.
	 */
	const bool is_helper = s->pc_is_exact && s->rule.origin != ORIGIN_GUESS;
	const uint32_t kept = CALLEE_SAVED | (is_helper ? SCRATCH_REGISTERS : 0);

	restore_register(w, DWARF_RBX, s->rule.saved_rbx, s->rule.flags & RULE_RBX_BY_RBP);
	restore_register(w, DWARF_RBP, s->rule.saved_rbp, s->rule.flags & RULE_RBP_BY_RBP);
	s->registers[DWARF_RSP] = s->cfa;
	s->known_registers = (s->known_registers & kept) | 1 << DWARF_RSP;
}

static inline void assume_frame_pointer(struct walk *s)
{
	s->rule = (struct rule){ .kind = RULE_OFFSET,
				 .base_register = DWARF_RBP,
				 .offset = 16,
				 .saved_rbp = -16,
				 .saved_rbx = REGISTER_LOST };
}

#define UCONTEXT_REGISTERS 40 /* the offset of uc_mcontext */
#define UCONTEXT_RIP (UCONTEXT_REGISTERS + 16 * 8)
/* The DWARF number of each of its words, one hex digit each, from the right. */
#define UCONTEXT_ORDER 0x72013645fedcba98ULL

LOOP_BODY(restore_signal_register, struct walker, w)
{
	struct walk *s = &w->walk;
	const uint64_t index = s->register_index++;

	if (!load_or_note(w, s->context_address + UCONTEXT_REGISTERS + 8 * index))
		return LOOP_STOP;
	s->registers[(UCONTEXT_ORDER >> (4 * index)) & 15] = s->loaded;
	return LOOP_GO_ON;
}

/* The interrupted code may be on another stack, with any register live. */
CHECKED_ONCE int restore_signal_context(struct walker *w)
{
	REQUIRE(w);

	struct walk *s = &w->walk;

	s->context_address = s->registers[DWARF_RSP];
	s->register_index = 0;
	if (!load_candidate(w, s->context_address + UCONTEXT_RIP))
		return false;
	REPEAT(GENERAL_REGISTERS, restore_signal_register, w);
	s->known_registers = s->read_failed ? 0 : (1 << GENERAL_REGISTERS) - 1;
	return !s->read_failed;
}
