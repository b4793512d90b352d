/*
 * A source of finished samples: a live capture, or files. Every command reads through a session.
 * It belongs to one thread.
 */
#pragma once

#include "base/scope.h"
#include "capture/options.h"
#include "model/run.h"
#include "symbol/symbolizer.h"

struct session;

/*
 * Sets everything up, but samples nothing and runs no command until the first session_read.
 * The options must outlive the session.
 */
int session_open_live(const struct capture_options *capture,
		      const struct symbolizer_options *symbols, struct session **session,
		      struct error *err);

/*
 * Reads recordings, perf.data files and folded text, one after another, into one catalog.
 * "-" is standard input. The arguments must outlive the session.
 */
int session_open_files(const char *const *paths, size_t count,
		       const struct symbolizer_options *symbols, struct session **session,
		       struct error *err);

/* Before a file session's first read: works out what each method gives alone in perf.data files. */
void session_keep_lone_stacks(struct session *session);

/*
 * Before a file session's first read, for a caller that shows each sample as it comes: a recording
 * holds its inlines, and some names of generated code, only after its samples.
 */
int session_read_names_ahead(struct session *session, struct error *err);

/* Of a file session: the index of the path that the next read takes its samples from. */
size_t session_file_index(const struct session *session);

/* A command that is still running is sent SIGTERM. */
void session_free(struct session *session);
DEFINE_RELEASE(session)

/*
 * Hands over the next samples. A live session first waits up to `timeout_ms` for its buffers to
 * fill, or for a signal. Returns 1 if there may be more, 0 at the end, or a negative errno.
 */
int session_read(struct session *session, int timeout_ms, const struct sample_sink *sink,
		 struct error *err);

/* Makes the next session_read the last. Safe in a signal handler. */
void session_stop(struct session *session);

/* The same after a Ctrl-C that the command got too, and may take a while to act on. */
void session_interrupt(struct session *session);

/*
 * Hands over the sleeps that are under way, as far as they have come. The rest of each follows as
 * another sample. For views and files that must be whole up to now.
 */
int session_flush_sleeps(struct session *session, const struct sample_sink *sink,
			 struct error *err);

/* Names the catalog's locations, as symbolizer_name does. */
int session_name(struct session *session, enum naming_quality wanted, struct error *err);

/* A new catalog takes over the counts of branches, unless there are more than this. */
#define MAX_CARRIED_BRANCHES 500000

/* How a live session keeps its memory level. */
enum renewal {
	RENEW_NOTHING,
	RENEW_STACKS,  /* their ids become void; names, which cost much more to find, are kept */
	RENEW_CATALOG, /* every id becomes void, and so does the result of session_catalog */
};

/* About 20 MB, as catalog_bulk counts. */
#define DEFAULT_CATALOG_ROOM 500000

/* What it takes to keep the catalog's bulk within `room`, and rid of processes that are gone. */
enum renewal session_renewal_due(const struct session *session, size_t room);
int session_renew(struct session *session, enum renewal renewal, struct error *err);

struct catalog *session_catalog(const struct session *session);
struct image_store *session_images(const struct session *session);

/* These cover everything read so far. */
const struct run *session_run(const struct session *session);
const struct tally *session_tally(const struct session *session);

/* Prints the line that ends every run. */
void session_log_summary(const struct session *session);

/* The command's exit status as a shell gives it, or 0 if there is none or it has not ended. */
int session_command_status(const struct session *session);
