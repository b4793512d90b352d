/*
 * Writes the catalog entries that a chunk needs. A chunk may rely on an entry only if it defines it
 * or two earlier chunks do. So what is used once is stored once, and no chunk takes another with
 * it.
 */
#pragma once

#include "store/byte_buffer.h"
#include "store/recording_schema.h"
#include "store/step_model.h"

struct written_entry {
	uint32_t id;	/* in the file; 0 if it has none yet */
	uint32_t chunk; /* that holds its only copy, or IN_TWO_CHUNKS */
};

struct written_entries {
	ARRAY(struct written_entry) by_catalog_id;
	uint32_t last_id;
	union plain_entry previous; /* in this chunk */
};

#define RECENT_STEP_BITS 12

/* What the model of steps answered lately, in the catalog's ids. */
struct recent_step {
	uint64_t locations; /* the caller's, and the step's own */
	uint32_t chunk;
	uint16_t kind; /* its source and reason */
	uint8_t choice;
};

struct entry_writer {
	const struct catalog *catalog;
	struct byte_buffer *sections; /* by type */
	struct written_entries kinds[ENTRY_KIND_COUNT];
	uint32_t chunk; /* counts from 1 in each catalog */
	struct step_model steps;
	struct recent_step recent_steps[1 << RECENT_STEP_BITS];
	ARRAY(uint32_t) path;
	ARRAY(uint32_t) unnamed; /* locations whose names are still to be written */
	size_t namings_seen;
	bool out_of_memory;
};

void entry_writer_init(struct entry_writer *writer, const struct catalog *catalog,
		       struct byte_buffer *sections);
void entry_writer_deinit(struct entry_writer *writer);

/* The catalog's stacks have new ids. The file's go on counting. */
void entry_writer_forget_stacks(struct entry_writer *writer);

/* What to store for a reference, after defining the entry where the chunk needs that. */
uint64_t entry_writer_refer(struct entry_writer *writer, enum entry_kind kind, uint32_t id);

/* What to store for a field. `previous` is for deltas. */
static inline uint64_t entry_writer_encode(struct entry_writer *writer, const struct field *field,
					   const void *object, const void *previous)
{
	const uint64_t value = field_get(field, object);

	if (field->coding == CODING_DELTA)
		return delta_encode(field_get(field, previous), value);
	if (field->coding == CODING_REFERENCE && value)
		return entry_writer_refer(writer, field->target, value);
	return value;
}

/* Writes one naming that is due. False if none is left. */
bool entry_writer_put_naming(struct entry_writer *writer);

void entry_writer_next_chunk(struct entry_writer *writer);
