// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Part of HotSpot's pass: methods. When a class is unloaded, the next one often gets all of its
 * addresses. So the identity of an interpreted method covers its names themselves.
 */
#pragma once

#include "bpf/runtime/hotspot_state.h"

static inline uint64_t method_member(struct runtime_pass *p, uint16_t offset)
{
	return member_in(java_state(p)->const_method, offset);
}

/* Reads a Method's ConstMethod, and sets `bytecode` and `bytecode_size`. */
static inline bool read_method(struct runtime_pass *p, uint64_t method)
{
	struct java_state *java = java_state(p);
	const struct java_offsets *at = &java_layout(p)->at;
	const uint64_t const_method = peek(p, method + at->const_method);

	if (!read_header(p, java->const_method, const_method, at->bytecode))
		return false;
	java->bytecode = const_method + at->bytecode;
	java->bytecode_size = (uint16_t)method_member(p, at->code_size);
	return true;
}

static inline uint64_t method_pool(struct runtime_pass *p)
{
	return method_member(p, java_layout(p)->at.constants);
}

static inline uint64_t symbol_in_pool(struct runtime_pass *p, uint16_t index)
{
	return peek(p, method_pool(p) + java_layout(p)->at.slots + 8ULL * index) & ~1ULL;
}

static inline uint64_t method_class(struct runtime_pass *p)
{
	return peek(p, method_pool(p) + java_layout(p)->at.holder);
}

static inline uint64_t class_symbol(struct runtime_pass *p)
{
	return peek(p, method_class(p) + java_layout(p)->at.class_name);
}

static inline uint64_t name_symbol(struct runtime_pass *p)
{
	return symbol_in_pool(p, method_member(p, java_layout(p)->at.name_index));
}

/* Leaves in `word` a hash of a Symbol's random number, length, and the end of its text. */
CHECKED_ONCE int identify_symbol(struct runtime_pass *p, uint64_t symbol)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	const struct java_offsets *at = &java_layout(p)->at;
	const uint64_t head = peek(p, symbol);
	const uint64_t length = (uint16_t)(head >> 8 * (at->symbol_length % 8));
	/* Its count of references changes. That comes first, unless the length does. */
	uint64_t hash = runtime_mix(symbol, head & ~(at->symbol_length ? 0xffffULL : 0xffff0000));
	uint64_t size = length < sizeof(java->text) ? length : sizeof(java->text);

	__builtin_memset(java->text, 0, sizeof(java->text));
	barrier_var(size);
	if (!size || size > sizeof(java->text) ||
	    !runtime_read(p, java->text, size, symbol + at->symbol_text + length - size))
		return false;
	for (unsigned i = 0; i < sizeof(java->text) / sizeof(*java->text); i++)
		hash = runtime_mix(hash, java->text[i]);
	java->word = hash;
	return true;
}

#define EPOCH_TIME_SHIFT 28 /* a quarter of a second */

/* Unloading a class takes a collection. The time is for what an agent's redefinition leaves over.
 */
static inline uint64_t read_epoch(struct runtime_pass *p)
{
	const struct java_layout *layout = java_layout(p);

	if (!layout->collections)
		return runtime_mix(layout->salt, p->record.head.time);
	return runtime_mix(layout->salt, join_halves(peek(p, layout->collections),
						     p->record.head.time >> EPOCH_TIME_SHIFT));
}

/* Sets `method`, its identity and its bytecode. False if there is no method at the address. */
CHECKED_ONCE int identify_method(struct runtime_pass *p, uint64_t method)
{
	if (!p)
		return false;

	struct java_state *java = java_state(p);
	const struct java_offsets *at = &java_layout(p)->at;
	const uint64_t key = runtime_mix(java->epoch, method);
	struct java_known_method *known = &java_cache(p)->methods[key >> (64 - JAVA_METHOD_BITS)];

	java->method = method;
	if (known->key == key) {
		java->method_identity = known->identity;
		java->bytecode = known->bytecode;
		java->bytecode_size = known->bytecode_size;
		return true;
	}
	if (!read_method(p, method))
		return false;
	if (method_pool(p) != java->pool) {
		if (!identify_symbol(p, class_symbol(p)))
			return false;
		java->pool = method_pool(p);
		java->class_identity = runtime_mix(java_layout(p)->salt, java->word);
	}
	if (!identify_symbol(p, name_symbol(p)))
		return false;
	java->method_identity = runtime_mix(
		runtime_mix(runtime_mix(java->class_identity, java->word), method),
		join_halves(java->bytecode_size, method_member(p, at->const_method_words)));
	*known = (struct java_known_method){ key, java->method_identity, java->bytecode,
					     java->bytecode_size };
	return true;
}
