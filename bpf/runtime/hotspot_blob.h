// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of HotSpot's pass: the code cache, where each piece of code is a blob in a block. */
#pragma once

#include "bpf/runtime/hotspot_state.h"

#define FREE_SEGMENT 0xff
/* A hop spans up to 254 segments, but blocks that were joined leave shorter ones. */
#define MAX_SEGMENT_HOPS 256

LOOP_BODY(hop_to_block, struct runtime_pass, p)
{
	struct java_state *java = java_state(p);
	uint8_t *distance = (uint8_t *)&java->word;

	if (!runtime_read(p, distance, 1, java->segment_map + java->cursor) ||
	    *distance == FREE_SEGMENT || *distance > java->cursor)
		return LOOP_STOP;
	java->cursor -= *distance;
	java->is_found = !*distance;
	return java->is_found ? LOOP_STOP : LOOP_GO_ON;
}

static inline uint64_t block_member(struct runtime_pass *p, uint16_t offset)
{
	return member_in(java_state(p)->header, offset);
}

/* Reads a block's header, and sets `block` and `block_end`. False if it is free. */
static inline bool read_block(struct runtime_pass *p, uint64_t block, bool is_method)
{
	struct java_state *java = java_state(p);
	const struct java_layout *layout = java_layout(p);

	if (!read_header(p, java->header, block,
			 is_method ? layout->at.nmethod_end : layout->at.blob_end))
		return false;
	java->block = block;
	java->block_end =
		block + ((uint64_t)low_half(block_member(p, 0)) << layout->segment_shift % 16);
	return (uint8_t)block_member(p, layout->at.is_used);
}

/* The header's size tells a compiled method from a stub. */
static inline bool block_is_method(struct runtime_pass *p)
{
	const struct java_offsets *at = &java_layout(p)->at;

	return (uint16_t)block_member(p, at->header_size) == at->nmethod_end - at->blob;
}

/* Blocks are freed and used again, but no two compilations have the same id. */
static inline uint64_t block_check(struct runtime_pass *p)
{
	const struct java_offsets *at = &java_layout(p)->at;
	const uint32_t id = block_is_method(p) ? block_member(p, at->compile_id) : 0;

	return runtime_mix(block_member(p, at->blob_name), join_halves(block_member(p, 0), id));
}

/* As read_block, for the block that holds an address. */
CHECKED_ONCE int find_block(struct runtime_pass *p, uint64_t pc)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	const struct java_layout *layout = java_layout(p);
	const unsigned shift = layout->segment_shift % 16;
	uint64_t index = 0;

	/* Linux 6.1's verifier finds no end to a loop that compares pointers. */
	while (pc - layout->heaps[index].start >= layout->heaps[index].size)
		if (++index == JAVA_MAX_HEAPS)
			return false;

	const struct java_heap *heap = &layout->heaps[index];

	java->segment_map = heap->segment_map;
	java->cursor = (pc - heap->start) >> shift;
	java->is_found = false;
	REPEAT(MAX_SEGMENT_HOPS, hop_to_block, p);
	return java->is_found && read_block(p, heap->start + (java->cursor << shift), false) &&
	       pc < java->block_end && (!block_is_method(p) || read_block(p, java->block, true));
}

static inline uint64_t find_place(struct runtime_pass *p, const struct java_place *place)
{
	const uint64_t base = place->pointer ? block_member(p, place->pointer)
					     : java_state(p)->block + java_layout(p)->at.blob;

	return base + (place->offset ? (int32_t)block_member(p, place->offset) : 0) +
	       (place->short_offset ? (uint16_t)block_member(p, place->short_offset) : 0);
}

/* In words, with the return address. 0 if the block states none. */
static inline uint16_t block_frame_size(struct runtime_pass *p)
{
	const uint32_t size = block_member(p, java_layout(p)->at.frame_size);

	return size <= UINT16_MAX ? size : 0;
}

/* C calls Java through this stub, which shares its blob with others. */
static inline bool is_in_call_stub(const struct runtime_pass *p, uint64_t pc)
{
	return pc - java_layout(p)->call_stub < java_layout(p)->call_stub_size;
}

#define TEXT_WORD(text)                                                                      \
	((uint64_t)(text)[0] | (uint64_t)(text)[1] << 8 | (uint64_t)(text)[2] << 16 |        \
	 (uint64_t)(text)[3] << 24 | (uint64_t)(text)[4] << 32 | (uint64_t)(text)[5] << 40 | \
	 (uint64_t)(text)[6] << 48 | (uint64_t)(text)[7] << 56)

/* Only its name says what a stub is for. */
static inline enum java_site_kind stub_kind(struct runtime_pass *p)
{
	const uint64_t name = block_member(p, java_layout(p)->at.blob_name);
	const uint64_t start = peek(p, name);

	if (start == TEXT_WORD("vtable chunks") || start == TEXT_WORD("InlineCacheBuffer") ||
	    start == TEXT_WORD("MethodHandles adapters") ||
	    start == TEXT_WORD("native signature handlers"))
		return SITE_FRAMELESS;
	if (start == TEXT_WORD("I2C/C2I adapters"))
		return SITE_ADAPTER;
	if (start == TEXT_WORD("SafepointBlob"))
		return SITE_SAFEPOINT;
	if (start == TEXT_WORD("DeoptimizationBlob") || start == TEXT_WORD("UncommonTrapBlob"))
		return SITE_UNPACKING;
	if (start == TEXT_WORD("UpcallStub") || start == TEXT_WORD("upcall_stub"))
		return SITE_FROM_C;
	if (start == TEXT_WORD("StubRoutines") &&
	    peek(p, name + sizeof("StubRoutines (") - 1) == TEXT_WORD("continuation"))
		return SITE_CONTINUATION;
	return SITE_STUB;
}
