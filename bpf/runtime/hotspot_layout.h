// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What HotSpot's pass and user space hand to each other. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define JAVA_MAX_HEAPS 4
#define JAVA_MAX_METHOD_ENTRIES 12
/* Of the start of a block of code, or of a ConstMethod. A power of two. */
#define JAVA_MAX_HEADER 512

/* A part of the code cache. Its map has a byte for each segment. */
struct java_heap {
	uint64_t start, size, segment_map;
};

/*
 * Where a block's header says that something is: the sum of these members of it. With no pointer
 * the sum starts at the blob. 0 is no member.
 */
struct java_place {
	uint16_t pointer, offset, short_offset;
};

/*
 * Code by which the interpreter enters a method. It pops the return address into rax, makes room
 * for the locals, and pushes it again. These count from the first such code.
 */
struct java_method_entry {
	uint32_t start, pop, push, end;
};

/* Of members in HotSpot's classes. Those of a blob count from the start of its block. */
struct java_offsets {
	uint16_t is_used, blob, blob_end, nmethod_end;
	uint16_t blob_name, header_size, frame_size, frame_complete;
	uint16_t method, compile_id, original_pc;
	struct java_place code, verified_entry, stubs, deopt_handler, deopt_mh_handler;
	struct java_place pcs, pcs_end, scopes, metadata;
	uint16_t const_method;
	uint16_t constants, const_method_words, method_flags, code_size, name_index, bytecode;
	uint16_t holder, slots, class_name;
	uint16_t file_in_pool, file_in_class; /* a release has one of them */
	uint16_t symbol_length, symbol_text;
};

struct java_layout {
	uint64_t salt; /* differs for each JVM */
	struct java_heap heaps[JAVA_MAX_HEAPS];
	uint64_t code_start, code_size;
	uint64_t interpreter, interpreter_size;
	uint64_t method_entries, method_entries_size;
	uint64_t call_stub, call_stub_size;
	uint64_t collections; /* the address of their count, or 0 */
	struct java_method_entry entries[JAVA_MAX_METHOD_ENTRIES];
	struct java_offsets at;
	uint16_t has_lines_flag;
	uint8_t segment_shift;
	uint8_t bytecode_slot;	/* how far below an interpreted frame's rbp its position lies */
	uint8_t excluded_bytes; /* 1 where compressed numbers avoid the byte 0 */
	bool records_all_code;	/* and not only its calls and safepoints */
};

/* The position of a compiled frame that was interrupted, and so stands at no call. */
#define JAVA_POSITION_INTERRUPTED (UINT32_MAX - 1)

#define JAVA_MAX_INLINE_DEPTH 128
#define JAVA_MAX_TEXT 512
#define JAVA_MAX_LINE_TABLE 4096

/*
 * A note has one of these for each method, the innermost inlined one first. Each is followed by
 * its texts and its line table, and padded to 4 bytes. A stub has only a name, and the call stub
 * none.
 */
struct java_note {
	uint32_t position; /* in its bytecode. POSITION_UNKNOWN leaves that to the frame */
	uint16_t class_size, name_size, file_size, lines_size;
};
