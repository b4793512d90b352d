// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* V8's pass: tells which native frames are those of JavaScript functions, and of which. */
#pragma once

#include "bpf/runtime/v8_code.h"

/* Below the frame pointer. The last two are only in frames that are not optimized. */
#define V8_FP_CONTEXT 8 /* or a marker, in a frame that is no function's */
#define V8_FP_FUNCTION 16
#define V8_FP_BYTECODE 32
#define V8_FP_BYTECODE_OFFSET 40

#define V8_MAX_FRAME_SIZE (1 << 20)
#define V8_MAX_SCANNED (256 << 10)

/* 0 if the frame does not reach that far, as while it is being built. */
static inline uint64_t v8_frame_word(struct runtime_pass *p, uint64_t depth)
{
	const struct v8_state *v8 = v8_state(p);
	const uint64_t address = v8->frame.fp - depth;

	return v8->frame.fp && address > v8->frame.slot && address >= p->registers[DWARF_RSP]
		       ? v8_peek(p, V8_STACK_PAGE, address)
		       : 0;
}

static inline bool v8_frame_has_function(struct runtime_pass *p)
{
	return v8_is_pointer(v8_frame_word(p, V8_FP_CONTEXT)) &&
	       v8_is_pointer(v8_frame_word(p, V8_FP_FUNCTION));
}

CHECKED_ONCE int v8_add_function(struct runtime_pass *p, uint32_t position)
{
	REQUIRE(p);

	const struct v8_function *function = &v8_state(p)->function;

	if (function->identity)
		runtime_add_frame(p, function->identity, position, function->shared);
	else
		runtime_add_item(p, ITEM_FRAME, 0, POSITION_UNKNOWN);
	return 0;
}

/* Returns whether the frame is the interpreter's. Baseline code starts and ends in such a frame. */
CHECKED_ONCE int v8_add_interpreted(struct runtime_pass *p)
{
	if (!p)
		return false;

	const struct v8_layout *layout = v8_layout(p);
	const uint64_t bytecode = v8_frame_word(p, V8_FP_BYTECODE),
		       offset = v8_frame_word(p, V8_FP_BYTECODE_OFFSET);
	const uint32_t first = layout->at.bytecode_start - 1;

	if (!bytecode || (bytecode != v8_state(p)->function.data &&
			  v8_read(p, bytecode, 0) != layout->type.bytecode))
		return false;
	v8_add_function(p, low_half(offset) || high_half(offset) < first
				   ? POSITION_UNKNOWN
				   : high_half(offset) - first);
	return true;
}

/* Before its frame is built, a function is still in the register that it was called with. */
static inline void v8_add_baseline(struct runtime_pass *p)
{
	struct v8_state *v8 = v8_state(p);

	if (!v8->code.fits_frame) {
		v8_identify_function(p, p->registers[DWARF_RDI]);
		if (v8->function.data != v8->code_object)
			v8->function.identity = 0;
	}
	v8_add_function(p, POSITION_UNKNOWN);
}

/* A mark cannot be the newest frame, or the sample would count for no function. */
static inline void v8_add_opaque(struct runtime_pass *p, bool is_frameless)
{
	const struct v8_state *v8 = v8_state(p);

	if (is_frameless)
		v8_identify_shared(p, v8->code_owner);
	if (!is_frameless && !v8->frame.is_leaf)
		runtime_add_item(p, ITEM_LOST_INLINED, 0, 0);
	v8_add_function(p, POSITION_UNKNOWN);
	if (!is_frameless && v8->frame.is_leaf)
		runtime_add_item(p, ITEM_LOST_INLINED, 0, 0);
}

CHECKED_ONCE int v8_add_compiled(struct runtime_pass *p)
{
	REQUIRE(p);

	struct v8_state *v8 = v8_state(p);
	const struct v8_code *code = &v8->code;
	const bool is_frameless = code->kind != V8_CODE_NONE && !code->fits_frame;
	/* Then the native walk has taken the caller's frame for this code's, and left the caller
	 * out. */
	const bool hides_caller = is_frameless && v8->function.identity;
	const uint64_t start = code->stream - 1 + v8_layout(p)->at.stream_start;
	const uint32_t offset = code->given_up_at ?: v8->frame.pc - start;
	/* An exit that has made its own call looks like the next one. Then no function is newer. */
	const bool may_have_exited = code->given_up_at && !p->record.item_count;

	if (code->kind == V8_CODE_BASELINE) {
		v8_add_baseline(p);
	} else if (code->kind == V8_CODE_OPTIMIZED && !may_have_exited) {
		runtime_add_frame(p, code->identity, offset - !v8->frame.is_leaf,
				  code->stream | (uint64_t)code->call << V8_CALL_SHIFT);
	} else {
		v8_add_opaque(p, is_frameless);
	}
	if (hides_caller)
		runtime_add_item(p, ITEM_LOST_CALLER, 0, 0);
	return 0;
}

/* Adds the functions that `frame` stands for, if any. Returns whether there are. */
CHECKED_ONCE int v8_add_functions(struct runtime_pass *p)
{
	if (!p)
		return false;

	struct v8_state *v8 = v8_state(p);
	const bool has_function = v8_frame_has_function(p);
	const bool is_generated = v8->frame.pc_kind == V8_PC_GENERATED;

	v8->function = (struct v8_function){ 0 };
	v8->code = (struct v8_code){ 0 };
	if (has_function)
		v8_identify_function(p, v8_frame_word(p, V8_FP_FUNCTION));
	/* Only the newest frame can be a function's and not hold it. */
	if (!(is_generated && v8->frame.is_leaf) && (!has_function || v8->function.is_built_in))
		return false;
	if (is_generated || (v8->frame.pc_kind == V8_PC_UNKNOWN && v8->function.identity))
		v8_find_code(p);
	if (v8->code.kind == V8_CODE_NONE) {
		if (has_function && v8_add_interpreted(p))
			return true;
		if (!is_generated || !v8->function.identity)
			return false;
	}
	v8_add_compiled(p);
	return true;
}

/* `top` is where the frame's return address lies, or 0 if that is unknown. */
static inline void v8_visit_frame(struct runtime_pass *p, uint64_t top)
{
	const uint64_t slot = v8_state(p)->frame.slot;

	if (p->record.item_count + 4 <= MAX_RUNTIME_ITEMS && v8_add_functions(p))
		runtime_add_item(p, ITEM_IF_FRAME_FITS, top, low_half(slot));
}

static inline void v8_begin_pass(struct runtime_pass *p)
{
	struct v8_state *v8 = v8_state(p);

	v8->page_start[V8_STACK_PAGE] = v8->page_start[V8_CODE_PAGE] = v8->script = 1;
}

static inline void v8_try_frame(struct runtime_pass *p, uint64_t fp, uint64_t slot)
{
	struct v8_state *v8 = v8_state(p);

	v8->frame.fp = fp;
	v8->frame.slot = slot;
	v8->frame.pc = slot ? v8_peek(p, V8_STACK_PAGE, slot) : p->registers[DWARF_RIP];
	v8->frame.is_leaf = !slot;
	v8->frame.pc_kind = V8_PC_UNKNOWN;
	if (fp % 8 == 0 && fp - (slot ?: p->registers[DWARF_RSP]) < V8_MAX_FRAME_SIZE)
		v8_visit_frame(p, fp + 8);
}

LOOP_BODY(v8_scan_word, struct runtime_pass, p)
{
	struct v8_state *v8 = v8_state(p);
	const uint64_t address = v8->scanned, word = v8_peek(p, V8_STACK_PAGE, address);

	v8->scanned += 8;
	if (v8->page_start[V8_STACK_PAGE] == 1)
		v8->scanned = (address | (PAGE_BYTES - 1)) + 1;
	if (word - address < V8_MAX_FRAME_SIZE)
		v8_try_frame(p, word, address + 8);
	return v8->scanned < v8->scan_end ? LOOP_GO_ON : LOOP_STOP;
}

/*
 * For a stack that user space has yet to walk. It offers whatever looks like a saved rbp and a
 * return address, from `start` up. Stale ones do no harm, since no native frame will fit them.
 */
static inline void v8_scan_stack(struct runtime_pass *p, uint64_t start)
{
	struct v8_state *v8 = v8_state(p);

	v8->scanned = start & ~7ULL;
	v8->scan_end = p->stack_top ?: start + V8_MAX_SCANNED;
	REPEAT(V8_MAX_SCANNED / 8, v8_scan_word, p);
}

/* The newest function's rbp may not be saved anywhere yet. */
static inline void v8_scan_whole_stack(struct runtime_pass *p)
{
	v8_try_frame(p, p->registers[DWARF_RBP], 0);
	v8_try_frame(p, p->registers[DWARF_RBP], p->registers[DWARF_RSP]);
	v8_scan_stack(p, p->registers[DWARF_RSP]);
}
