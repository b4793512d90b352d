// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Part of HotSpot's pass: its working state, and how it reads the JVM. */
#pragma once

#include "bpf/runtime/hotspot_layout.h"
#include "bpf/runtime/step.h"

enum java_site_kind {
	SITE_COMPILED,
	SITE_DEOPTIMIZED, /* a compiled frame whose return address was replaced */
	SITE_INTERPRETED,
	SITE_ENTERING,	   /* the interpreter, before a method has its frame */
	SITE_FRAMELESS,	   /* such as a dispatch stub, or the interpreter after a frame has gone */
	SITE_ADAPTER,	   /* between interpreted and compiled code */
	SITE_FROM_C,	   /* the way in for native callers */
	SITE_CONTINUATION, /* brings a virtual thread's frames back from the heap */
	SITE_SAFEPOINT,
	SITE_UNPACKING, /* turns a compiled frame into interpreted ones */
	SITE_STUB,	/* any other */
};

#define ON_STACK 0xff

/* How to leave the code at one address. */
struct java_site {
	uint64_t key;
	uint64_t block, check; /* its block of the code cache, and a hash of that one's header */
	uint16_t height;       /* in words, from rsp to just above the return address */
	uint8_t kind;
	uint8_t return_register, sp_register; /* that hold the caller's; or ON_STACK */
	bool is_edge;			      /* the frame is being built or taken down */
	bool has_saved_rbp;		      /* below the return address */
	bool is_returned_to;
};

/* What was read of an interpreted method. */
struct java_known_method {
	uint64_t key, identity, bytecode, bytecode_size;
};

#define JAVA_SITE_BITS 12
#define JAVA_METHOD_BITS 10

struct java_cache {
	struct java_site sites[1 << JAVA_SITE_BITS];
	struct java_known_method methods[1 << JAVA_METHOD_BITS];
} __attribute__((may_alias));

/* What a subject's object is, in its top byte. */
enum java_subject {
	SUBJECT_METHOD,
	SUBJECT_CALL,	     /* a return address in compiled code */
	SUBJECT_INSTRUCTION, /* any other address there */
	SUBJECT_BLOB,	     /* an address of which only its stub or its outermost method counts */
};

#define SUBJECT_SHIFT 56

struct java_state {
	uint64_t word; /* that was read last */
	uint64_t block, block_end;
	struct java_site site; /* that was looked up last */
	uint64_t site_pc;

	/* The frame being left, and its caller. */
	struct java_site frame;
	uint64_t frame_end; /* of its block */
	struct stack_slot slot;
	uint64_t caller_sp, caller_rbp;
	bool is_unpacking; /* interpreted frames are not filled in yet */
	uint32_t last_depth;
	uint32_t sure_depth, sure_words; /* what is left of the walk if a step fails; or 0 */

	uint64_t epoch; /* while it lasts, no method is freed */
	uint64_t method, method_identity, bytecode, bytecode_size;
	uint64_t pool, class_identity;

	/* For the inner loops. */
	uint64_t pc, cursor, limit, segment_map;
	uint64_t first, last, target;
	uint64_t scopes, metadata;
	bool is_found;

	uint8_t header[JAVA_MAX_HEADER + sizeof(uint64_t)] __attribute__((aligned(8)));
	uint8_t const_method[JAVA_MAX_HEADER + sizeof(uint64_t)] __attribute__((aligned(8)));
	uint64_t text[4];
} __attribute__((may_alias));

_Static_assert(sizeof(struct java_state) <= sizeof(((struct runtime_pass *)0)->scratch), "");
_Static_assert(sizeof(struct java_layout) <= sizeof(((struct loaded_runtime *)0)->layout), "");
_Static_assert(sizeof(struct java_cache) <= sizeof(((struct runtime_pass *)0)->cache), "");

static inline struct java_cache *java_cache(struct runtime_pass *p)
{
	return (void *)p->cache;
}

static inline struct java_state *java_state(struct runtime_pass *p)
{
	return (void *)p->scratch;
}

static inline const struct java_layout *java_layout(const struct runtime_pass *p)
{
	return (const void *)p->runtime.layout;
}

/* The 8 bytes at an address, or 0. */
static inline uint64_t peek(struct runtime_pass *p, uint64_t address)
{
	struct java_state *java = java_state(p);

	return runtime_read(p, &java->word, sizeof(java->word), address) ? java->word : 0;
}

/* A small member, in the low bits. This never reads on into a page that may be missing. */
static inline uint64_t peek_member(struct runtime_pass *p, uint64_t address)
{
	return peek(p, address & ~7ULL) >> 8 * (address % 8);
}

/* The same, of a header that has been read. */
static inline uint64_t member_in(const uint8_t *header, uint16_t offset)
{
	typedef uint64_t any_word __attribute__((may_alias));

	return *(const any_word *)&header[offset & (JAVA_MAX_HEADER - 8)] >> 8 * (offset % 8);
}

static inline bool read_header(struct runtime_pass *p, uint8_t *header, uint64_t address,
			       uint16_t size)
{
	return runtime_read(p, header, size % JAVA_MAX_HEADER, address);
}

/* Whether `code`, as `peek` gives it, starts with the `size` bytes of `pattern`. */
static inline bool starts_with(uint64_t code, uint64_t pattern, unsigned size)
{
	return (code ^ pattern) << (64 - 8 * size) == 0;
}
