/* One input of a file session, whatever its format. Private to src/session. */
#pragma once

#include "session/perf_source.h"
#include "store/folded_reader.h"
#include "store/recording_reader.h"

struct file_source {
	struct session *session;
	struct input input;
	struct run run; /* of this input alone */

	/* At most one of these is in use. */
	struct recording_reader *recording;
	struct perf_source perf;
	struct folded_reader folded;
};

/* Tells the format by the first bytes, and fills in `run`. Close it on failure too. */
int file_source_open(struct file_source *source, struct session *session, const char *path,
		     struct error *err);
void file_source_close(struct file_source *source);

/* Returns 1 if there may be more, 0 at the end, or a negative errno. */
int file_source_read(struct file_source *source, const struct sample_sink *sink, struct error *err);

/* After the end: goes on to a recording that follows, as with `cat`. Returns 1 if there is one. */
int file_source_continue(struct file_source *source, struct error *err);
