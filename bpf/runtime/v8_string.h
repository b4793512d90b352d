// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of V8's pass: finds the text of a string, which may lie in pieces or outside the heap. */
#pragma once

#include "bpf/runtime/v8_heap.h"

/* A string's type is made of these. */
#define V8_FIRST_NON_STRING 128
#define V8_STRING_FORM 7
#define V8_ONE_BYTE 8
#define V8_UNCACHED 16 /* an external string that does not say where its text is */

enum v8_string_form {
	V8_SEQUENTIAL = 0,
	V8_JOINED = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_THIN = 5,
};

#define V8_STRING_LENGTH 12
#define V8_STRING_FIRST 16  /* its text, or the string that has it */
#define V8_STRING_SECOND 24 /* the other half, a slice's start, or the address of external text */

static inline void v8_push_text(struct v8_state *v8, uint64_t string)
{
	v8->pending[v8->pending_count++ % V8_MAX_PENDING_TEXTS] = string;
}

/* Sets `text` to the string's first piece, and pushes the rest. False if that takes another turn.
 */
static inline bool v8_open_string(struct runtime_pass *p, uint64_t string)
{
	struct v8_state *v8 = v8_state(p);
	uint32_t type = v8_read(p, string, V8_STRING_LENGTH), skipped = 0;

	v8->text.length = v8_member(p, V8_STRING_LENGTH);
	if (type < V8_FIRST_NON_STRING && (type & V8_STRING_FORM) == V8_SLICED) {
		skipped = high_half(v8_field(p, string, V8_STRING_SECOND));
		string = v8_field(p, string, V8_STRING_FIRST);
		type = v8_read(p, string, 0);
	}
	if (type < V8_FIRST_NON_STRING && (type & V8_STRING_FORM) == V8_THIN) {
		string = v8_field(p, string, V8_STRING_FIRST);
		type = v8_read(p, string, 0);
	}
	v8->text.width = type & V8_ONE_BYTE ? 1 : 2;
	v8->text.address = 0;
	if (type >= V8_FIRST_NON_STRING)
		return true;
	if ((type & V8_STRING_FORM) == V8_JOINED) {
		v8_push_text(v8, v8_field(p, string, V8_STRING_SECOND));
		v8_push_text(v8, v8_field(p, string, V8_STRING_FIRST));
		return false;
	}
	if ((type & V8_STRING_FORM) == V8_SEQUENTIAL)
		v8->text.address = string - 1 + V8_STRING_FIRST;
	else if ((type & (V8_STRING_FORM | V8_UNCACHED)) == V8_EXTERNAL)
		v8->text.address = v8_field(p, string, V8_STRING_SECOND);
	if (v8->text.address)
		v8->text.address += (uint64_t)skipped * v8->text.width;
	return true;
}
