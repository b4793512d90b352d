/* Writes a live session to a recording, or to a series of them. */
#pragma once

#include "base/scope.h"
#include "session/session.h"

struct recorder;

struct recorder_options {
	const char *path;
	uint64_t rotate;    /* nanoseconds for each file of a series; 0 writes one file */
	uint32_t keep;	    /* how many finished files of the series stay; 0 keeps all */
	bool no_debug_info; /* store symbols only, and leave lines and inlines to the report */
	bool no_names;	    /* store addresses only, to measure what samples themselves cost */
};

/*
 * Opens the output, but replaces nothing yet. Call it before session_open_live: where the recording
 * goes to standard output, a command that is forked later prints to standard error instead.
 * The path must outlive the recorder.
 */
int recorder_new(const struct recorder_options *options, struct recorder **recorder,
		 struct error *err);
void recorder_free(struct recorder *recorder);
DEFINE_RELEASE(recorder)

/* Records until the session ends, and says what it wrote. After a failure, that still opens. */
int recorder_run(struct recorder *recorder, struct session *session, struct error *err);
