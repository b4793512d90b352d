// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What CPython's pass and user space hand to each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of members in CPython's structs. scripts/python-offsets says which. 0 if a version lacks one. */
struct python_offsets {
	uint16_t first_interpreter;
	uint16_t next_interpreter, first_thread;
	uint16_t next_thread, thread_id, newest_frame;
	uint16_t cframe_frame, cframe_previous;
	uint16_t caller, code, position, owner, thread_code_index;
	uint16_t type, code_length, file, name, first_line, line_table, bytecode, thread_codes;
	uint16_t text_length, text_state, ascii_text;
	uint16_t bytes_size, bytes_data;
};

/* How a version chains its frames, and ties them to the native ones. */
enum python_frames {
	PYTHON_FRAME_OBJECTS, /* up to 3.10: one for each native evaluator */
	PYTHON_ENTRY_FLAGS,   /* 3.11: an evaluator's first is flagged, and it has a _PyCFrame */
	PYTHON_ENTRY_FRAMES,  /* from 3.12: an evaluator's first is a dummy in its native frame */
};

struct python_layout {
	uint64_t runtime, code_type;	 /* _PyRuntime and PyCode_Type, in the binary's addresses */
	uint64_t blank_start, blank_end; /* see python_find_blank_cframe */
	struct python_offsets at;
	uint8_t minor, frames;
	uint8_t text_kind_shift; /* in a string's state, where `compact` and `ascii` follow its 3
				    bits */
	uint8_t wide_text_extra; /* how much later than ASCII text other text starts */
};

#define PYTHON_MAX_TEXT 512

/* The name, the file's path and the line table follow. A text has 1, 2 or 4 bytes a character. */
struct python_note {
	int32_t first_line;
	uint16_t name_size, file_size;
	uint8_t name_width, file_width;
};
