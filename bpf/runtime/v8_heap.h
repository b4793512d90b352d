// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of V8's pass: objects on its heap. They move, and their places are used again, so an
 * identity is made only of numbers that V8 never gives out twice.
 */
#pragma once

#include "bpf/runtime/pass.h"
#include "bpf/runtime/v8_layout.h"

#define V8_OBJECT_BYTES 128
#define V8_KNOWN_MAPS 64
#define V8_MAX_PENDING_TEXTS 32
#define V8_MAP_TYPE 12
#define V8_DEBUG_INFO_SCRIPT 24
#define V8_NO_OBJECT (-1)

enum v8_code_kind {
	V8_CODE_NONE, /* not found, or no function's, such as a regular expression */
	V8_CODE_BASELINE,
	V8_CODE_OPTIMIZED,
	V8_CODE_OPAQUE, /* optimized, and what is inlined at this address is unknown */
};

/* What is known of an address before V8's heap is asked. */
enum v8_pc_kind {
	V8_PC_UNKNOWN,
	V8_PC_IN_FILE,
	V8_PC_GENERATED,
};

struct v8_function {
	uint64_t identity; /* 0 if it cannot be read, or is built in */
	uint64_t shared, data;
	bool is_built_in;
};

struct v8_code {
	uint64_t stream;      /* the object that holds the instructions */
	uint64_t identity;    /* of optimized code */
	uint32_t call;	      /* in code that records only calls: which one, counted from 1 */
	uint32_t given_up_at; /* if the frame returns to an exit: the offset that it left; else 0 */
	uint32_t kind;
	uint32_t fits_frame; /* it belongs to the function in the frame */
};

struct v8_state {
	/* The native frame at hand. `slot` holds its pc, or is 0 if a register does. */
	struct {
		uint64_t pc, slot, fp;
		uint32_t pc_kind;
		bool is_leaf;
	} frame;
	struct v8_function function;
	struct v8_code code;
	uint64_t code_object, code_owner; /* these two are of the last search, and not cached */
	struct {
		uint64_t entries;
		uint32_t offset, first, end, sizes;
	} calls;				     /* a bisection */
	uint64_t script, script_id, script_identity; /* the last that was read */
	uint64_t page_start[2];
	uint64_t scanned, scan_end, searched;

	/* For a note. */
	uint64_t literals, next_shared, noted_script;
	uint32_t noted_count, pending_count;
	uint64_t pending[V8_MAX_PENDING_TEXTS];
	struct {
		uint64_t address;
		uint32_t length, width;
	} text;

	uint64_t word;			      /* that was read last */
	uint64_t object[V8_OBJECT_BYTES / 8]; /* the start of the one that was read last */
	uint64_t known_maps[V8_KNOWN_MAPS];   /* a hash of each, with its type in the low bits */
} __attribute__((may_alias));

_Static_assert(sizeof(struct v8_state) <= sizeof(((struct runtime_pass *)0)->scratch), "");
_Static_assert(sizeof(struct v8_layout) <= sizeof(((struct loaded_runtime *)0)->layout), "");

static inline struct v8_state *v8_state(struct runtime_pass *p)
{
	return (void *)p->scratch;
}

static inline const struct v8_layout *v8_layout(const struct runtime_pass *p)
{
	return (const void *)p->runtime.layout;
}

/* A pointer is its object's address plus 1. A small integer is in the high half of its word. */
static inline bool v8_is_pointer(uint64_t word)
{
	return (word & 0xff00000000000007) == 1 && word > PAGE_BYTES;
}

/* Of the object that was read last. */
static inline uint64_t v8_member(struct runtime_pass *p, uint16_t offset)
{
	return v8_state(p)->object[offset % V8_OBJECT_BYTES / 8] >> 8 * (offset % 8);
}

/* Returns 0 if it cannot be read. */
static inline uint64_t v8_field(struct runtime_pass *p, uint64_t pointer, uint64_t offset)
{
	struct v8_state *v8 = v8_state(p);

	return runtime_read(p, &v8->word, sizeof(v8->word), pointer - 1 + offset) ? v8->word : 0;
}

/* An object's first word points to its map, which has its type. */
static inline int v8_type_of_map(struct runtime_pass *p, uint64_t map)
{
	if (!v8_is_pointer(map))
		return V8_NO_OBJECT;

	const uint64_t hash = runtime_mix(p->exec_id, map) & ~0xffffULL;
	uint64_t *known = &v8_state(p)->known_maps[(hash >> 32) % V8_KNOWN_MAPS];

	if ((*known ^ hash) >> 16) {
		const uint64_t fields = v8_field(p, map, V8_MAP_TYPE);

		if (!fields)
			return V8_NO_OBJECT;
		*known = hash | (uint16_t)fields;
	}
	return (uint16_t)*known;
}

/* Reads an object as far as its member at `last`, and returns its type. */
CHECKED_ONCE int v8_read(struct runtime_pass *p, uint64_t pointer, uint32_t last)
{
	if (!p || !v8_is_pointer(pointer))
		return V8_NO_OBJECT;

	uint64_t *object = v8_state(p)->object;
	const uint64_t size = (last & (V8_OBJECT_BYTES - 8)) + 8;

	if (!runtime_read(p, object, size, pointer - 1))
		return V8_NO_OBJECT;
	/* In the middle of a collection, an object that has moved starts with its new address. */
	if (object[0] % 8 == 0 && !runtime_read(p, object, size, object[0]))
		return V8_NO_OBJECT;
	return v8_type_of_map(p, object[0]);
}

/* Each thread of Node has a heap of its own, which numbers its scripts from the start. */
static inline uint64_t v8_identify_script(struct runtime_pass *p)
{
	return runtime_mix(runtime_mix(p->exec_id, p->record.head.tid), v8_state(p)->script_id);
}

/* Sets `function`. Its identity is its script's, and its own number within that. */
CHECKED_ONCE int v8_identify_shared(struct runtime_pass *p, uint64_t shared)
{
	REQUIRE(p);

	struct v8_state *v8 = v8_state(p);
	const struct v8_layout *layout = v8_layout(p);

	v8->function = (struct v8_function){ .shared = shared };
	if (v8_read(p, shared, layout->at.shared_flags) != layout->type.shared)
		return 0;

	const uint32_t number = high_half(v8_member(p, layout->at.shared_flags));
	uint64_t script = v8_member(p, layout->at.shared_script);

	v8->function.data = v8_member(p, V8_SHARED_DATA);
	if (script != v8->script) {
		int type = v8_read(p, script, V8_SCRIPT_ID);

		if (type == layout->type.debug_info) {
			script = v8_member(p, V8_DEBUG_INFO_SCRIPT);
			type = v8_read(p, script, V8_SCRIPT_ID);
		}
		if (type != layout->type.script) {
			v8->function.is_built_in = type != V8_NO_OBJECT;
			return 0;
		}
		v8->script = script;
		v8->script_id = high_half(v8_member(p, V8_SCRIPT_ID));
		v8->script_identity = v8_identify_script(p);
	}
	v8->function.identity = runtime_mix(v8->script_identity, number) | 1;
	return 0;
}

static inline void v8_identify_function(struct runtime_pass *p, uint64_t function)
{
	v8_identify_shared(p, v8_field(p, function, v8_layout(p)->at.function_shared));
}

enum v8_page {
	V8_STACK_PAGE,
	V8_CODE_PAGE,
};

/* An aligned word, or 0. Its whole page is kept, in the note's bytes since those are idle. */
static inline uint64_t v8_peek(struct runtime_pass *p, enum v8_page page, uint64_t address)
{
	typedef uint64_t any_word __attribute__((may_alias));
	uint8_t *bytes = &p->note.bytes[(uint64_t)page * PAGE_BYTES];
	uint64_t *start = &v8_state(p)->page_start[page];
	const uint64_t wanted = address & -(uint64_t)PAGE_BYTES;

	if (*start != wanted) {
		*start = 1;
		if (!runtime_read(p, bytes, PAGE_BYTES, wanted))
			return 0;
		*start = wanted;
	}
	return *(const any_word *)&bytes[address & (PAGE_BYTES - 8)];
}
