/* Reads a recording's samples into a catalog that may hold others already. */
#pragma once

#include "model/run.h"
#include "store/input.h"

struct recording_reader;

bool recording_is_ahead(struct input *input);

/*
 * Describes the recording in `run`, whose end and losses then follow the reading. The input, the
 * catalog and the run must outlive the reader.
 */
int recording_reader_open(struct input *input, struct catalog *catalog, struct run *run,
			  struct recording_reader **reader, struct error *err);
void recording_reader_free(struct recording_reader *reader);

/*
 * Hands over one chunk's samples. Returns 1 if there may be more, 0 at the end, or a negative
 * errno. Damage and a missing end are no errors: they are counted, and logged at the end.
 */
int recording_reader_read(struct recording_reader *reader, const struct sample_sink *sink,
			  struct error *err);

/* Adds a whole recording's locations and their names to the catalog, and skips its samples. */
int recording_read_names(struct input *input, struct catalog *catalog, struct error *err);
