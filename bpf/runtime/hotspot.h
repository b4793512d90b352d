// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* HotSpot's pass: steps out of interpreted frames, compiled ones and stubs. */
#pragma once

#include "bpf/runtime/hotspot_note.h"
#include "bpf/runtime/hotspot_site.h"

/* An interpreted frame, in words below rbp. */
#define SENDER_SP_SLOT 1
#define LAST_SP_SLOT 2 /* 0 unless it is calling another method */
#define METHOD_SLOT 3

#define MAX_INTERPRETED_FRAME (1 << 20)
#define MAX_STUB_FRAME 8192
#define MAX_PUSHED_WORDS 6
#define MAX_EXTRA_WORDS 2

/* Sets the word, or leaves 0. */
static inline uint64_t stack_word(struct stepper *w, uint64_t address)
{
	return stepper_load(w, address) ? stepper_walk(w)->loaded : 0;
}

static inline uint64_t live_register(const struct walk *s, unsigned number)
{
	number %= GENERAL_REGISTERS;
	return s->known_registers >> number & 1 ? s->registers[number] : 0;
}

static inline bool is_in_code_cache(const struct runtime_pass *p, uint64_t address)
{
	return address - java_layout(p)->code_start < java_layout(p)->code_size;
}

/* `top` is just above the return address. */
CHECKED_ONCE int locate_below(struct stepper *w, struct runtime_pass *p, uint64_t top,
			      bool has_saved_rbp)
{
	if (!w || !p)
		return false;

	struct java_state *java = java_state(p);

	java->caller_rbp =
		has_saved_rbp ? stack_word(w, top - 16) : live_register(stepper_walk(w), DWARF_RBP);
	java->slot = (struct stack_slot){ top - 8, stack_word(w, top - 8) };
	java->caller_sp = top;
	return java->slot.value != 0;
}

static inline bool locate_by_height(struct stepper *w, struct runtime_pass *p)
{
	const struct java_site *frame = &java_state(p)->frame;

	return frame->height &&
	       locate_below(w, p, stepper_walk(w)->registers[DWARF_RSP] + 8ULL * frame->height,
			    frame->has_saved_rbp);
}

static inline bool locate_by_rbp(struct stepper *w, struct runtime_pass *p, uint64_t max_size)
{
	const struct walk *s = stepper_walk(w);
	const uint64_t rbp = live_register(s, DWARF_RBP);

	return rbp - s->registers[DWARF_RSP] <= max_size && locate_below(w, p, rbp + 16, true);
}

static inline bool locate_by_registers(struct stepper *w, struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);

	locate_by_height(w, p);
	if (java->frame.return_register != ON_STACK) {
		java->slot =
			(struct stack_slot){ 0, live_register(s, java->frame.return_register) };
		java->caller_sp = s->registers[DWARF_RSP];
	}
	if (java->frame.sp_register != ON_STACK)
		java->caller_sp = live_register(s, java->frame.sp_register);
	return true;
}

/* Whether the return address follows a call into the block of the frame being left. */
CHECKED_ONCE int was_called_from_slot(struct runtime_pass *p)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	const uint64_t address = java->slot.value, before = peek(p, address - 8);
	uint64_t target = 0;

	if ((uint8_t)(before >> 24) == 0xe8)
		target = address + (int32_t)high_half(before);
	else if (ends_with(before, 0xd2ff41, 3)) /* movabs $TARGET, %r10; call *%r10 */
		target = peek(p, address - 11);
	return target > java->frame.block && target < java->frame_end;
}

static inline bool returns_to_c(struct runtime_pass *p)
{
	const uint64_t address = java_state(p)->slot.value;

	return !is_in_code_cache(p, address) && ends_in_call(peek(p, address - 8));
}

/* A stub may state no size, push more than it states, or have no frame at all. */
CHECKED_ONCE int locate_from_stub(struct stepper *w, struct runtime_pass *p)
{
	if (!w || !p)
		return false;

	struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);
	const uint64_t sp = s->registers[DWARF_RSP], size = 8ULL * java->frame.height;

	if (locate_by_rbp(w, p, MAX_STUB_FRAME)) {
		const uint64_t rbp = java->caller_rbp;

		/* The stub of a method's entry barrier pushes this before it pushes rbp. */
		if (java->slot.value == UINT64_MAX)
			locate_below(w, p, java->caller_sp + 8, false);
		java->caller_rbp = rbp;
		if (java->caller_sp - sp <= size || was_called_from_slot(p))
			return true;
	}
	for (uint64_t words = 1; words <= MAX_PUSHED_WORDS && s->pc_is_exact; words++) {
		/* The verifier must see the count, and not the address that the compiler would
		 * keep. */
		barrier_var(words);
		if (locate_below(w, p, sp + 8 * words, false) && was_called_from_slot(p))
			return true;
	}
	if (size)
		return locate_by_height(w, p);
	/* One that is jumped to has no frame. It may align the stack for a call. */
	return locate_below(w, p, sp + 8 + (rsp_rise(peek(p, s->pc)) == 8 ? 8 : 0), false);
}

/* Once the compiled frame is gone, this stub has a frame by rbp on top of the new ones. */
static inline bool locate_from_unpacking(struct stepper *w, struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct java_layout *layout = java_layout(p);

	java->is_unpacking = locate_by_rbp(w, p, 8ULL * java->frame.height + 16) &&
			     java->slot.value - layout->interpreter < layout->interpreter_size;
	return java->is_unpacking || (!stepper_walk(w)->pc_is_exact && locate_by_height(w, p));
}

static inline void add_frame_of_site(struct runtime_pass *p, const struct walk *s,
				     const struct java_site *site, uint64_t pc)
{
	enum java_subject kind = s->pc_is_exact ? SUBJECT_INSTRUCTION : SUBJECT_CALL;
	uint64_t identity = runtime_mix(site->key, site->check);

	if (site->kind != SITE_COMPILED || site->is_edge) {
		kind = SUBJECT_BLOB;
		identity = runtime_mix(runtime_mix(java_layout(p)->salt, site->block),
				       site->check + (site->kind == SITE_FROM_C));
	}
	runtime_add_frame_at_step(
		p, s, (struct runtime_subject){ identity, (uint64_t)kind << SUBJECT_SHIFT | pc },
		kind == SUBJECT_INSTRUCTION ? JAVA_POSITION_INTERRUPTED : POSITION_UNKNOWN);
}

static inline void add_method(struct runtime_pass *p, const struct walk *s, uint32_t position)
{
	const struct java_state *java = java_state(p);

	runtime_add_frame_at_step(
		p, s, (struct runtime_subject){ java->method_identity, java->method }, position);
}

/* The true return address has been moved into the frame. */
static inline void add_deoptimized(struct stepper *w, struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);
	const int32_t offset = block_member(p, java_layout(p)->at.original_pc);
	const uint64_t pc = stack_word(w, s->registers[DWARF_RSP] + offset);

	if (find_site(p, pc, false) && java->site.block == java->frame.block)
		add_frame_of_site(p, s, &java->site, pc);
	else
		add_frame_of_site(p, s, &java->frame, s->pc);
}

/*
 * rbp may be that of an older frame, if the interpreter has just taken one down. That older frame
 * is in a call, and has noted its sp: from JDK 22 on as a count of words from rbp.
 */
static inline bool is_older_frame(struct stepper *w, const struct java_state *java, uint64_t rbp)
{
	const struct walk *s = stepper_walk(w);

	if (s->entered_by == STEP_RUNTIME || (java->frame.is_returned_to && s->pc_is_exact))
		return false;

	const int64_t noted = stack_word(w, rbp - 8 * LAST_SP_SLOT);
	const uint64_t last_sp = noted < 0 ? rbp + 8 * noted : (uint64_t)noted;

	return noted && s->registers[DWARF_RSP] + 16 < last_sp;
}

/* Returns the position in the bytecode, or -1 if the frame does not fit its method. */
static inline int64_t find_position(struct stepper *w, struct runtime_pass *p, uint64_t rbp)
{
	const struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);
	const uint64_t live = live_register(s, R13) - java->bytecode;
	const uint64_t slot = rbp - 8ULL * java_layout(p)->bytecode_slot;

	if (slot < s->registers[DWARF_RSP] || !java->bytecode_size)
		return POSITION_UNKNOWN;
	if (s->pc_is_exact && live < java->bytecode_size)
		return (int64_t)live;

	const uint64_t saved = stack_word(w, slot);

	/* JDK 8 turns the pointer into an index while it collects garbage. */
	if (saved < java->bytecode_size)
		return (int64_t)saved;
	return saved - java->bytecode < java->bytecode_size ? (int64_t)(saved - java->bytecode)
							    : -1;
}

/* While its first words are being pushed, a frame has their values in r13 and rbx. */
CHECKED_ONCE int leave_interpreted(struct stepper *w, struct runtime_pass *p)
{
	if (!w || !p)
		return false;

	struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);
	const uint64_t rbp = live_register(s, DWARF_RBP), size = rbp - s->registers[DWARF_RSP];

	if (size > MAX_INTERPRETED_FRAME ||
	    (size >= 8 * LAST_SP_SLOT && is_older_frame(w, java, rbp)))
		return false;
	if (!java->is_unpacking) {
		if (!identify_method(p, size < 8 * METHOD_SLOT
						? live_register(s, DWARF_RBX)
						: stack_word(w, rbp - 8 * METHOD_SLOT)))
			return false;

		const int64_t position = find_position(w, p, rbp);

		if (position < 0)
			return false;
		add_method(p, s, position);
	}
	locate_below(w, p, rbp + 16, true);
	/* An adapter, and the method's locals, lie between this frame and its caller's. */
	java->caller_sp = size ? stack_word(w, rbp - 8 * SENDER_SP_SLOT) : live_register(s, R13);
	return true;
}

/* Adds the frame's item, and sets `slot`, `caller_sp` and `caller_rbp`. */
static __always_inline bool locate_java_caller(struct stepper *w, struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct java_site *frame = &java->frame;
	const struct walk *s = stepper_walk(w);

	if (frame->kind == SITE_INTERPRETED)
		return leave_interpreted(w, p);
	java->is_unpacking = false;
	if (frame->kind == SITE_DEOPTIMIZED)
		add_deoptimized(w, p);
	else if (frame->kind == SITE_CONTINUATION && !frame->is_edge)
		runtime_park_at_step(p, s);
	else if (frame->kind == SITE_ENTERING && identify_method(p, live_register(s, DWARF_RBX)))
		add_method(p, s, POSITION_UNKNOWN);
	else
		add_frame_of_site(p, s, frame, s->pc);

	switch (frame->is_edge ? SITE_COMPILED : frame->kind) {
	case SITE_COMPILED:
	case SITE_DEOPTIMIZED:
		return locate_by_height(w, p);
	case SITE_ENTERING:
	case SITE_FRAMELESS:
		return locate_by_registers(w, p);
	case SITE_ADAPTER:
		return s->pc_is_exact && locate_by_registers(w, p);
	case SITE_FROM_C:
	case SITE_CONTINUATION: /* rbp is that of the carrier's frame that runs the virtual thread
				 */
		return locate_by_rbp(w, p, MAX_INTERPRETED_FRAME);
	case SITE_UNPACKING:
		return locate_from_unpacking(w, p);
	default:
		return locate_from_stub(w, p);
	}
}

/* Looks up the caller's site, which the next step starts from. */
static __always_inline bool caller_is_plausible(struct stepper *w, struct runtime_pass *p)
{
	struct java_state *java = java_state(p);
	const struct walk *s = stepper_walk(w);
	const enum java_site_kind callee = java->frame.kind;

	if (java->caller_sp < s->registers[DWARF_RSP] && java->frame.sp_register == ON_STACK)
		return false;
	if (callee == SITE_FROM_C || !is_in_code_cache(p, java->slot.value))
		return (callee == SITE_FROM_C || callee == SITE_STUB) && returns_to_c(p);
	if (!find_site(p, java->slot.value, false))
		return false;
	java->site_pc = java->slot.value;
	/* A thread that stops at a safepoint "returns" to its poll, and no call precedes that. */
	return java->site.is_returned_to || java->is_unpacking ||
	       (callee == SITE_SAFEPOINT && java->site.kind == SITE_COMPILED);
}

/* Compiled code may push a word or two, which its frame's size leaves out. */
static inline bool look_past_pushes(struct stepper *w, struct runtime_pass *p)
{
	struct java_site *frame = &java_state(p)->frame;

	for (int i = 0; i < MAX_EXTRA_WORDS && frame->kind == SITE_COMPILED && !frame->is_edge;
	     i++) {
		frame->height++;
		if (locate_by_height(w, p) && caller_is_plausible(w, p))
			return true;
	}
	return false;
}

/* A wrong size may also have led to a stale return address. So a dead end takes back the run. */
static inline bool give_up(struct java_state *java, struct walk *s)
{
	if (java->sure_depth) {
		s->depth = java->sure_depth;
		s->word_count = java->sure_words;
	}
	return false;
}

/* Forgets all about an earlier walk. */
static inline void java_begin(struct runtime_pass *p)
{
	struct java_state *java = java_state(p);

	p->record.item_count = 0;
	java->epoch = read_epoch(p);
	java->pool = java->site_pc = 0;
	java->last_depth = java->sure_depth = 0;
	java->is_unpacking = false;
}

/* It calls find_site through no other function, since BPF limits how deep calls go. */
CHECKED_ONCE int java_step(struct stepper *w, struct runtime_pass *p)
{
	if (!w || !p)
		return false;

	struct java_state *java = java_state(p);
	struct walk *s = stepper_walk(w);

	/* The walker starts again when it has learned of a new library. */
	if (s->depth <= java->last_depth)
		java_begin(p);
	java->last_depth = s->depth;
	if (s->entered_by != STEP_RUNTIME) {
		java->sure_depth = s->depth;
		java->sure_words = s->word_count;
	}
	if ((s->entered_by != STEP_RUNTIME || s->pc != java->site_pc) &&
	    !find_site(p, s->pc, s->pc_is_exact))
		return give_up(java, s);

	const bool may_have_pushed = s->entered_by != STEP_RUNTIME || java->frame.kind == SITE_STUB;

	java->frame = java->site;
	java->frame_end = java->block_end;
	if (!locate_java_caller(w, p) ||
	    !(caller_is_plausible(w, p) || (may_have_pushed && look_past_pushes(w, p))))
		return give_up(java, s);
	runtime_step_to(s, java->slot, java->caller_sp, java->caller_rbp);
	return true;
}
