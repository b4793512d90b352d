/* Writes samples, and the catalog entries that they use, as a recording. */
#pragma once

#include "base/output_file.h"
#include "model/branch_count.h"
#include "model/run.h"

struct recording_writer;

/*
 * The output, the catalog and the run must outlive the writer. The run is read anew for each chunk.
 * This writes the file's header. After any failure, what was written before still opens.
 */
int recording_writer_open(struct output_file *output, const struct catalog *catalog,
			  const struct run *run, struct recording_writer **writer,
			  struct error *err);
void recording_writer_free(struct recording_writer *writer);
DEFINE_RELEASE(recording_writer)

int recording_writer_add(struct recording_writer *writer, const struct sample *sample,
			 struct error *err);

/* A reader adds up the counts that it finds of one branch. */
int recording_writer_add_branch(struct recording_writer *writer, const struct branch_count *branch,
				struct error *err);

/* Writes all that was added, and the names that its locations have by now. */
int recording_writer_flush(struct recording_writer *writer, struct error *err);

/* Goes on with another catalog. Flush first, while the old one still exists. */
void recording_writer_restart(struct recording_writer *writer, const struct catalog *catalog);

/* Call this after catalog_take_frames. */
void recording_writer_forget_stacks(struct recording_writer *writer);

/* Flushes, and marks the recording as whole. The caller then finishes the output. */
int recording_writer_finish(struct recording_writer *writer, struct error *err);
