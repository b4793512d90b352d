/*
 * A session's recent samples, for commands that run for days. Any span of them can be made into a
 * profile. Memory follows what is kept, and not how long the session has run.
 *
 * Spans lie between cuts, and a sample belongs to the span in which it arrived. So spans that touch
 * neither share a sample nor miss one.
 */
#pragma once

#include "analysis/profile.h"
#include "session/session.h"

struct span {
	uint64_t from, until; /* results of history_cut */
};

#define SPAN_OF_ALL ((struct span){ 0, UINT64_MAX })

/* One sample; or, in a crowded history, all of an entry's that arrived between two cuts. */
struct moment {
	uint64_t cut; /* the last one before it arrived */
	uint64_t time, period, count;
	uint32_t entry, cpu;
};

struct history {
	struct session *session;
	struct profile profile; /* its sums are those of the selected span */
	struct span selected;
	struct sample_sink observer; /* if set, it sees each sample as it arrives */
	uint64_t whole_since;	     /* nothing that arrived after this cut has been forgotten */

	uint64_t last_cut;
	ARRAY(struct moment) moments;
	ARRAY(uint32_t) newest_moments; /* by entry: a guess at an index, to be checked */
	size_t kept_bulk;		/* what was left after the last renewal */
};

/* The session and the filter, which may be NULL, must outlive the history. */
void history_init(struct history *history, struct session *session, const struct filter *filter);
void history_deinit(struct history *history);

/* Keeps what session_read hands over, and returns its result. */
int history_read(struct history *history, int timeout_ms, struct error *err);

/* Takes in the sleeps that are under way, and ends a span there. The cut is the time of now. */
int history_cut(struct history *history, uint64_t *cut, struct error *err);

void history_select(struct history *history, struct span span);

/* A live session's run, as if it had lasted only for the selected span. */
struct run history_run(const struct history *history);

/* The sample that a moment stands for. */
struct sample history_sample(const struct history *history, const struct moment *moment);

static inline bool span_holds(struct span span, const struct moment *moment)
{
	return span.from <= moment->cut && moment->cut < span.until;
}

/*
 * Forgets what arrived before `oldest`, and more if too much is left, but nothing in `spared`.
 * Now and then it renews the session's catalog, which resets the profile. Select a span afterwards.
 * For live sessions.
 */
int history_forget(struct history *history, uint64_t oldest, struct span spared, struct error *err);
