// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of CPython's pass: code objects. One is freed and its address used again at once, often with
 * its strings' addresses too. So its identity covers the very text of its name and its file.
 *
 * What runs for each frame is inlined: with return thunks, a call costs more than its work.
 */
#pragma once

#include "bpf/runtime/pass.h"
#include "bpf/runtime/python_layout.h"

#define PYTHON_OBJECT_BYTES 256
/* Enough for a string's header and most texts, which saves a second read. */
#define PYTHON_SHORT_STRING 160
#define PYTHON_MAX_HEADER 128
#define PYTHON_FRAME_WINDOW 2048

/* The start of one of CPython's structs. */
struct python_object {
	uint8_t bytes[PYTHON_OBJECT_BYTES + sizeof(uint64_t)];
} __attribute__((aligned(8)));

struct python_state {
	uint64_t interpreter, thread, cframe, frame;
	uint64_t lap_start; /* a frame that only a loop leads back to */
	uint32_t frame_count;
	uint32_t code_length;
	uint64_t word; /* that was read last */
	uint64_t code, code_identity;
	uint64_t file, file_identity;
	uint32_t text_start, text_size, text_width;
	struct python_object thread_object, code_object;
	uint64_t window_start, window_end, frame_in_window;
	uint8_t window[PYTHON_FRAME_WINDOW]; /* the frame that was read last, and those below it */
	uint8_t string[PYTHON_MAX_HEADER + PYTHON_MAX_TEXT + sizeof(uint64_t)]
		__attribute__((aligned(8)));
} __attribute__((may_alias));

_Static_assert(sizeof(struct python_state) <= sizeof(((struct runtime_pass *)0)->scratch), "");
_Static_assert(sizeof(struct python_layout) <= sizeof(((struct loaded_runtime *)0)->layout), "");

static inline struct python_state *python_state(struct runtime_pass *p)
{
	return (void *)p->scratch;
}

static inline const struct python_layout *python_layout(const struct runtime_pass *p)
{
	return (const void *)p->runtime.layout;
}

static inline uint64_t word_in(const uint8_t *bytes, uint64_t offset)
{
	typedef uint64_t any_word __attribute__((may_alias));

	return *(const any_word *)&bytes[offset];
}

/* Members of up to 8 bytes never straddle a word. */
static inline uint64_t member(const struct python_object *object, uint16_t offset)
{
	return word_in(object->bytes, offset & (PYTHON_OBJECT_BYTES - 8)) >> 8 * (offset % 8);
}

/* Reads as far as the member at `last`, since more might run into a missing page. */
static inline bool read_object(struct runtime_pass *p, struct python_object *object,
			       uint64_t address, uint16_t last)
{
	return runtime_read(p, object->bytes, (last & (PYTHON_OBJECT_BYTES - 8)) + 8, address);
}

static inline bool read_word(struct runtime_pass *p, uint64_t address)
{
	return runtime_read(p, &python_state(p)->word, sizeof(uint64_t), address);
}

/* Leaves the text in `string`. Of a long one it takes the start, or with `keeps_end` the end. */
static __always_inline bool read_string(struct runtime_pass *p, uint64_t address, bool keeps_end)
{
	struct python_state *py = python_state(p);
	const struct python_layout *layout = python_layout(p);
	const bool nears_page_end = address % PAGE_BYTES > PAGE_BYTES - PYTHON_SHORT_STRING;
	const uint64_t at_hand =
		nears_page_end ? layout->at.ascii_text % PYTHON_MAX_HEADER : PYTHON_SHORT_STRING;

	if (!runtime_read(p, py->string, at_hand, address))
		return false;

	const uint64_t length =
		word_in(py->string, layout->at.text_length & (PYTHON_MAX_HEADER - 8));
	const uint32_t state =
		word_in(py->string, layout->at.text_state & (PYTHON_MAX_HEADER - 8)) >>
		layout->text_kind_shift % 32;
	const uint32_t width = state & 7, is_compact = state & 8, is_ascii = state & 16;
	const uint64_t start = (layout->at.ascii_text + (is_ascii ? 0 : layout->wide_text_extra)) &
			       (PYTHON_MAX_HEADER - 8);
	const uint64_t whole = length * width;
	uint64_t size = whole < PYTHON_MAX_TEXT ? whole : PYTHON_MAX_TEXT;

	barrier_var(size);
	if (!is_compact || length >> 32 || size > PYTHON_MAX_TEXT ||
	    (width != 1 && width != 2 && width != 4))
		return false;
	py->text_start = start;
	py->text_size = size;
	py->text_width = width;
	return start + size <= at_hand ||
	       runtime_read(p, &py->string[start], size,
			    address + start + (keeps_end ? whole - size : 0));
}

/* Mixes a string into `word`. */
static __always_inline void mix_text(struct runtime_pass *p)
{
	struct python_state *py = python_state(p);
	const uint8_t *text = &py->string[py->text_start & (PYTHON_MAX_HEADER - 8)];
	const uint32_t size = py->text_size;
	uint64_t mixed = runtime_mix(py->word, size);

	for (uint32_t i = 0; i < PYTHON_MAX_TEXT && i < (size & ~7U); i += 8)
		mixed = runtime_mix(mixed, word_in(text, i));
	py->word = runtime_mix(mixed, word_in(text, size & (PYTHON_MAX_TEXT - 8)) &
					      ((1ULL << 8 * (size % 8)) - 1));
}

/* A string that cannot be read has only its address to go by. Its frame is then left unnamed. */
static __always_inline uint64_t identify_string(struct runtime_pass *p, uint64_t address,
						bool keeps_end)
{
	python_state(p)->word = address;
	if (read_string(p, address, keeps_end))
		mix_text(p);
	return python_state(p)->word;
}

CHECKED_ONCE int identify_file(struct runtime_pass *p, uint64_t address)
{
	REQUIRE(p);
	python_state(p)->file = address;
	python_state(p)->file_identity = identify_string(p, address, true);
	return 0;
}

static inline bool read_code(struct runtime_pass *p, uint64_t address)
{
	const struct python_layout *layout = python_layout(p);
	struct python_object *code = &python_state(p)->code_object;

	return read_object(p, code, address, layout->at.line_table) &&
	       member(code, layout->at.type) == layout->code_type + p->runtime.bias;
}

/* Sets `code`, `code_identity` and `code_length`. False if there is no code object there. */
static __always_inline bool identify_code(struct runtime_pass *p, uint64_t address)
{
	struct python_state *py = python_state(p);
	const struct python_offsets *at = &python_layout(p)->at;
	const struct python_object *code = &py->code_object;

	if (!read_code(p, address))
		return false;
	if (member(code, at->file) != py->file)
		identify_file(p, member(code, at->file));

	uint64_t identity =
		runtime_mix(p->exec_id, identify_string(p, member(code, at->name), false));

	py->code = address;
	py->code_length = at->code_length ? member(code, at->code_length) : 0;
	identity = runtime_mix(identity, py->file_identity);
	identity = runtime_mix(identity, member(code, at->line_table));
	identity =
		runtime_mix(identity, join_halves(member(code, at->first_line), py->code_length));
	py->code_identity = runtime_mix(identity, address);
	return true;
}

/* Appends `size` bytes of the target's memory to the note, or as many as fit. */
static inline bool append_to_note(struct runtime_pass *p, uint64_t address, uint64_t size)
{
	const uint64_t room = MAX_NOTE_BYTES - 4 * PYTHON_MAX_TEXT;
	const uint64_t used = p->note.size % (4 * PYTHON_MAX_TEXT);

	size = size < room ? size : room;
	barrier_var(size);
	if (size > room || !runtime_read(p, &p->note.bytes[used], size, address))
		return false;
	p->note.size = used + size;
	return true;
}

CHECKED_ONCE int append_string(struct runtime_pass *p, uint64_t address, bool keeps_end)
{
	if (!p)
		return false;

	const struct python_state *py = python_state(p);

	if (!read_string(p, address, keeps_end))
		return false;
	runtime_copy(&p->note.bytes[p->note.size % (4 * PYTHON_MAX_TEXT)],
		     &py->string[py->text_start % PYTHON_MAX_HEADER], PYTHON_MAX_TEXT);
	p->note.size += py->text_size;
	return true;
}

static inline bool python_describe(struct runtime_pass *p)
{
	struct python_state *py = python_state(p);
	const struct python_offsets *at = &python_layout(p)->at;
	struct python_note *note = (void *)p->note.bytes;

	p->note.size = sizeof(*note);
	if (!read_code(p, p->subject.object) ||
	    !append_string(p, member(&py->code_object, at->name), false))
		return false;
	note->name_size = py->text_size;
	note->name_width = py->text_width;
	if (!append_string(p, member(&py->code_object, at->file), true))
		return false;
	note->file_size = py->text_size;
	note->file_width = py->text_width;
	note->first_line = (int32_t)member(&py->code_object, at->first_line);

	const uint64_t table = member(&py->code_object, at->line_table);

	/* Without its lines, a function still has its name. */
	if (read_word(p, table + at->bytes_size))
		append_to_note(p, table + at->bytes_data, py->word);
	return true;
}
