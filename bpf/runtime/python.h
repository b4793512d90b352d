// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* CPython's pass: finds the thread's state, and follows its chain of frames. */
#pragma once

#include "bpf/runtime/python_code.h"

#define PYTHON_MAX_THREADS 8192
/* From 3.12, owners from this one up mark an evaluator's dummy frame. */
#define PYTHON_ENTRY_OWNER 3
/* From 3.14, a frame's pointer to its code has tags in these. */
#define PYTHON_TAG_BITS 3ULL

/* Sets `frame` if `thread` is the state of the current thread, and has one. */
static inline bool try_thread(struct runtime_pass *p)
{
	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);
	const struct python_offsets *at = &layout->at;

	if (!read_object(p, &py->thread_object, py->thread, at->thread_id))
		return false;
	if (member(&py->thread_object, at->thread_id) != p->thread_pointer)
		return true;
	py->frame = py->cframe = member(&py->thread_object, at->newest_frame);
	if (!at->cframe_previous)
		return true;
	if (p->pc - p->runtime.bias - layout->blank_start <
		    layout->blank_end - layout->blank_start &&
	    read_word(p, py->cframe + at->cframe_previous))
		py->cframe = py->word;
	py->frame = read_word(p, py->cframe + at->cframe_frame) ? py->word : 0;
	return true;
}

/* The "current" thread state is of no use: a thread that has released the GIL has none. */
LOOP_BODY(search_threads, struct runtime_pass, p)
{
	struct python_state *py = python_state(p);
	const struct python_offsets *at = &python_layout(p)->at;

	if (!py->thread) {
		if (!py->interpreter || !read_word(p, py->interpreter + at->first_thread))
			return LOOP_STOP;
		py->thread = py->word;
		py->interpreter =
			read_word(p, py->interpreter + at->next_interpreter) ? py->word : 0;
		return LOOP_GO_ON;
	}
	if (!try_thread(p) || py->frame)
		return LOOP_STOP;
	py->thread = member(&py->thread_object, at->next_thread);
	return LOOP_GO_ON;
}

CHECKED_ONCE int find_newest_frame(struct runtime_pass *p)
{
	REQUIRE(p);

	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);

	py->frame = 0;
	py->thread = *runtime_thread_memo(p);
	if (py->thread && try_thread(p) && py->frame)
		return 0;
	if (!read_word(p, layout->runtime + p->runtime.bias + layout->at.first_interpreter))
		return 0;
	py->interpreter = py->word;
	py->thread = 0;
	REPEAT(PYTHON_MAX_THREADS, search_threads, p);
	return 0;
}

/* From 3.11 a frame's callers mostly lie just below it, so one read serves for many. */
static inline bool load_frame(struct runtime_pass *p, uint64_t frame)
{
	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);
	const uint64_t size =
		((layout->at.owner ?: layout->at.position) & (PYTHON_OBJECT_BYTES - 8)) + 8;

	if (frame < py->window_start || frame + size > py->window_end) {
		const uint64_t room =
			layout->frames == PYTHON_FRAME_OBJECTS ? 0 : PYTHON_FRAME_WINDOW - size;
		const uint64_t below = frame % PAGE_BYTES < room ? frame % PAGE_BYTES : room;
		uint64_t whole = below + size;

		barrier_var(whole);
		if (whole > PYTHON_FRAME_WINDOW ||
		    !runtime_read(p, py->window, whole, frame - below))
			return false;
		py->window_start = frame - below;
		py->window_end = frame + size;
	}
	py->frame_in_window = frame - py->window_start;
	return true;
}

static inline uint64_t frame_member(const struct python_state *py, uint16_t offset)
{
	return word_in(py->window, (py->frame_in_window + offset) & (PYTHON_FRAME_WINDOW - 8)) >>
	       8 * (offset % 8);
}

/* In bytes from the start of the bytecode. */
static inline int find_position(struct runtime_pass *p)
{
	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);
	const uint64_t position = frame_member(py, layout->at.position);
	const uint64_t size = 2 * (uint64_t)py->code_length;
	uint64_t offset = position - py->code - layout->at.bytecode;

	if (layout->frames == PYTHON_FRAME_OBJECTS)
		return (int32_t)position < 0 ? -1 : (int32_t)position << (layout->minor == 10);
	/* With no GIL, each thread may run a copy of its own. The array of them starts with its
	 * size. */
	if (offset >= size && layout->at.thread_codes &&
	    read_word(p, py->code + layout->at.thread_codes) &&
	    read_word(p, py->word + 8 +
				 8ULL * (uint32_t)frame_member(py, layout->at.thread_code_index)))
		offset = position - py->word;
	return offset < size ? (int)offset : -1;
}

/*
 * In 3.11, whether the frame just read is the first of its evaluator. A generator that an exception
 * is thrown into has the flag too, though it has no evaluator.
 */
static inline bool leave_cframe(struct runtime_pass *p)
{
	struct python_state *py = python_state(p);
	const struct python_offsets *at = &python_layout(p)->at;

	if (!(uint8_t)frame_member(py, at->owner) ||
	    !read_word(p, py->cframe + at->cframe_previous))
		return false;

	const uint64_t older = py->word;

	if (!read_word(p, older + at->cframe_frame) || py->word != py->frame)
		return false;
	runtime_add_item(p, ITEM_CALLED_BY, py->cframe, 0);
	py->cframe = older;
	return true;
}

/* Brent's way: the frame to watch for is chosen anew after 1, 2, 4 and so on. */
static inline bool has_come_round(struct python_state *py)
{
	if (py->frame == py->lap_start)
		return true;
	if (!(py->frame_count & (py->frame_count - 1)))
		py->lap_start = py->frame;
	py->frame_count++;
	return false;
}

/* It leaves `frame` nonzero if it stops before the chain's end. */
LOOP_BODY(read_frame, struct runtime_pass, p)
{
	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);
	const struct python_offsets *at = &layout->at;
	const uint64_t frame = py->frame;

	if (!frame || runtime_is_full(p))
		return LOOP_STOP;
	if (has_come_round(py)) {
		p->record.item_count = 0;
		return LOOP_STOP;
	}
	if (!load_frame(p, frame))
		return LOOP_STOP;
	if (layout->frames == PYTHON_ENTRY_FRAMES &&
	    (uint8_t)frame_member(py, at->owner) >= PYTHON_ENTRY_OWNER) {
		runtime_add_item(p, ITEM_CALLED_BY, frame, 0);
		py->frame = frame_member(py, at->caller);
		return LOOP_GO_ON;
	}

	const uint64_t code = frame_member(py, at->code) & ~PYTHON_TAG_BITS;

	if (!code || (code != py->code && !identify_code(p, code)))
		return LOOP_STOP;
	runtime_add_frame(p, py->code_identity, find_position(p), code);
	py->frame = frame_member(py, at->caller);
	if (layout->frames == PYTHON_FRAME_OBJECTS)
		runtime_add_item(p, ITEM_CALLED_BY, 0, 0);
	else if (layout->frames == PYTHON_ENTRY_FLAGS)
		leave_cframe(p);
	return LOOP_GO_ON;
}

CHECKED_ONCE int python_read_frames(struct runtime_pass *p)
{
	REQUIRE(p);

	struct python_state *py = python_state(p);

	find_newest_frame(p);
	py->code = py->file = py->lap_start = py->window_end = py->frame_count = 0;
	REPEAT(MAX_RUNTIME_ITEMS, read_frame, p);
	/* A state that was freed keeps its thread's id, so one that ran no code is not trusted. */
	*runtime_thread_memo(p) = py->code ? py->thread : 0;
	if (py->frame)
		runtime_add_item(p, ITEM_BREAK, 0, 0);
	return 0;
}
