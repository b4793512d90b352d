/*
 * Adds a recording's entries to a catalog, and translates the file's ids. An entry that refers to
 * one that was lost is lost too. Bytes that make no sense fail their cursor.
 */
#pragma once

#include "base/cursor.h"
#include "store/recording_schema.h"
#include "store/step_model.h"

#define ID_LOST UINT32_MAX

/* Ids that follow each other both in the file and in the catalog, up to the next such run. */
struct id_run {
	uint64_t in_file, in_catalog; /* of the first */
};

struct id_translation {
	ARRAY(struct id_run) runs; /* from id 1 on, for as long as none is missing */
	uint32_t last_in_runs;
	struct table sparse; /* the rest, and those that were defined again as something else */
	uint64_t last_id;
};

struct entry_reader {
	struct catalog *catalog;
	struct cursor *sections; /* by type */
	struct id_translation kinds[ENTRY_KIND_COUNT];
	uint64_t file_catalog;
	struct step_model steps;
	ARRAY(struct source_line) lines;
};

void entry_reader_init(struct entry_reader *reader, struct catalog *catalog,
		       struct cursor *sections);
void entry_reader_deinit(struct entry_reader *reader);

/* Reads all that a chunk defines but its stacks, which are read as samples ask for them. */
void entry_reader_begin_chunk(struct entry_reader *reader, const struct chunk_place *place);

/*
 * Reads a field into `object`, which holds the previous value. False if it refers to a lost entry.
 */
bool entry_reader_decode(struct entry_reader *reader, const struct field *field,
			 struct cursor *cursor, void *object);
