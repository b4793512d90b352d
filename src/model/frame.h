/*
 * Where a frame came from, and why a stack may lack some. Recordings hold these values: append
 * only.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum frame_source {
	SOURCE_IP, /* the address at which the thread was interrupted */
	SOURCE_LBR,
	SOURCE_FP,
	SOURCE_CFI,
	SOURCE_STITCH,
	SOURCE_KERNEL,	  /* the kernel's own unwinder */
	SOURCE_GAP,	  /* a mark: callers are missing here */
	SOURCE_TRUNCATED, /* a mark: the root is missing */
	SOURCE_CODE,	  /* analysis of the instructions */
	SOURCE_RUNTIME,	  /* the tables of an interpreter or a JIT */
	SOURCE_COUNT
};

/* Sets of sources. */
#define SOURCE_BIT(source) (1U << (source))
#define UNWIND_SOURCES                                                             \
	(SOURCE_BIT(SOURCE_LBR) | SOURCE_BIT(SOURCE_FP) | SOURCE_BIT(SOURCE_CFI) | \
	 SOURCE_BIT(SOURCE_STITCH) | SOURCE_BIT(SOURCE_CODE) | SOURCE_BIT(SOURCE_RUNTIME))
#define MARK_SOURCES (SOURCE_BIT(SOURCE_GAP) | SOURCE_BIT(SOURCE_TRUNCATED))

#define for_each_source(source, set)                          \
	for (int source = 0; source < SOURCE_COUNT; source++) \
		if ((set)&SOURCE_BIT(source))

/* Why a mark stands. The library to blame is that of the next frame towards the leaf. */
enum break_reason {
	REASON_NONE,
	REASON_NO_UNWIND_INFO,
	REASON_UNSUPPORTED_RULE,
	REASON_NO_FRAME_POINTER,
	REASON_LBR_ENDED,
	REASON_SEARCH_LIMIT,
	REASON_AMBIGUOUS_SLOT,
	REASON_DEAD_ENTRY,
	REASON_BAD_RETURN_ADDRESS,
	REASON_STACK_UNREADABLE,
	REASON_COPY_ENDED,
	REASON_DEPTH_LIMIT,
	REASON_JIT_CODE,
	REASON_FOREIGN_CODE,
	REASON_CODE_REPLACED,
	REASON_MISSING_BINARY,
	REASON_NOT_RECORDED,
	REASON_UNPROVEN_MAPPING,
	REASON_UNKNOWN_RUNTIME,
	REASON_RUNTIME_UNREAD,
	REASON_INLINING_UNKNOWN,
	REASON_PARKED_FRAMES,
	REASON_COUNT
};

struct reason_text {
	const char *id; /* stable, for json and metrics */
	const char *cause;
	const char *remedy;
};

static inline bool frame_source_is_mark(enum frame_source source)
{
	return SOURCE_BIT(source) & MARK_SOURCES;
}

/* "lbr", "fp" and so on; "gap" and "truncated" for the marks. */
const char *frame_source_name(enum frame_source source);

static inline const char *frame_mark_name(enum frame_source mark)
{
	return mark == SOURCE_GAP ? "[gap]" : "[truncated]";
}

const struct reason_text *break_reason_text(enum break_reason reason);
