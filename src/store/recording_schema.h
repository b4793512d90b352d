/* What the writer and the reader of recordings agree on. docs/format.md describes it in words. */
#pragma once

#include "model/branch_count.h"
#include "model/run.h"

#define RECORDING_MAX_STRING 65535
#define RECORDING_MAX_DEPTH 65535

/* Append only. A file holds twice the type, plus one if a reader that lacks it must refuse. */
enum section_type {
	SECTION_PLACE,
	SECTION_RUN,
	SECTION_PROGRESS,
	SECTION_STRINGS,
	SECTION_MODULES,
	SECTION_LOCATIONS,
	SECTION_FUNCTIONS,
	SECTION_THREADS,
	SECTION_EVENT_TYPES,
	SECTION_NAMINGS,
	SECTION_STACKS,
	SECTION_STEP_CHOICES,
	SECTION_NEW_STEPS,
	/* A column for each member of a sample. One that is left out holds zeros. */
	SECTION_TIME,
	SECTION_PERIOD,
	SECTION_REPEATS,
	SECTION_EVENT_TYPE,
	SECTION_THREAD,
	SECTION_STACK,
	SECTION_CPU,
	SECTION_PRECISE_LOCATION,
	SECTION_WAKER,
	SECTION_WAKER_STACK,
	SECTION_LONE_LBR,
	SECTION_LONE_FP,
	SECTION_LONE_CFI,
	SECTION_STATE,
	SECTION_FLAGS,
	SECTION_BRANCHES,  /* optional */
	SECTION_LONE_CODE, /* the last column */
	SECTION_COUNT
};

#define SECTION_IS_REQUIRED 1
#define COLUMN_COUNT (SECTION_FLAGS + 2 - SECTION_TIME)
#define BRANCH_FIELD_COUNT 11

static inline int column_section(int column)
{
	return column < COLUMN_COUNT - 1 ? SECTION_TIME + column : SECTION_LONE_CODE;
}

/* An entry refers only to those of earlier kinds, except that a frame refers to its caller. */
enum entry_kind {
	ENTRY_STRING,
	ENTRY_MODULE,
	ENTRY_LOCATION,
	ENTRY_FUNCTION,
	ENTRY_THREAD,
	ENTRY_EVENT_TYPE,
	ENTRY_FRAME,
	ENTRY_KIND_COUNT
};

/* In place of a frame's id plus one: the leaf of the next stack in SECTION_STACKS. */
#define STACK_FOLLOWS 1

/* Where a chunk stands among the others, so that a reader knows what it has missed. */
struct chunk_place {
	uint64_t catalog; /* random; ids hold only among chunks that share it */
	uint64_t sequence;
	uint64_t records_before, record_count; /* of samples */
	uint64_t is_last;
	uint64_t ids_before[ENTRY_KIND_COUNT];
};

enum field_coding {
	CODING_NUMBER,
	CODING_DELTA, /* from the same field of the chunk's previous entry or sample */
	CODING_REFERENCE,
	CODING_BUILD_ID,
};

struct field {
	uint8_t offset, size, coding;
	uint8_t target; /* of a reference: an enum entry_kind */
	uint64_t max;	/* of a number */
};

/* The kinds between strings and frames are plain lists of fields. */
union plain_entry {
	struct module module;
	struct location location;
	struct function function;
	struct thread thread;
	struct event_type event_type;
};

struct entry_schema {
	const struct field *fields;
	size_t field_count;
	size_t table_offset; /* in struct catalog */
};

extern const struct entry_schema entry_schemas[ENTRY_FRAME];
extern const struct field sample_columns[COLUMN_COUNT];
extern const struct field branch_fields[BRANCH_FIELD_COUNT];

static inline enum section_type section_of_entries(enum entry_kind kind)
{
	return SECTION_STRINGS + kind;
}

static inline uint64_t field_get(const struct field *field, const void *object)
{
	const void *member = (const char *)object + field->offset;

	if (field->size == sizeof(uint64_t))
		return *(const uint64_t *)member;
	return field->size == sizeof(uint32_t) ? *(const uint32_t *)member
					       : *(const uint8_t *)member;
}

static inline void field_set(const struct field *field, void *object, uint64_t value)
{
	void *member = (char *)object + field->offset;

	if (field->size == sizeof(uint64_t))
		*(uint64_t *)member = value;
	else if (field->size == sizeof(uint32_t))
		*(uint32_t *)member = value;
	else
		*(uint8_t *)member = value;
}

/* Differences of either sign become small numbers: 0, -1, 1, -2 are 0, 1, 2, 3. */
static inline uint64_t delta_encode(uint64_t from, uint64_t to)
{
	return ((to - from) << 1) ^ -((to - from) >> 63);
}

static inline uint64_t delta_apply(uint64_t from, uint64_t delta)
{
	return from + ((delta >> 1) ^ -(delta & 1));
}
