/* The samples that top shows: a window that slides over a live session, or the whole of files. */
#pragma once

#include "report/report.h"
#include "session/history.h"

struct feed_options {
	struct view_options view;
	enum function_order order;
	bool is_live;
	bool reads_debug_info;
	uint64_t interval; /* nanoseconds between updates */
	uint64_t window;   /* nanoseconds; 0 keeps as much as fits */
};

struct feed {
	struct feed_options options; /* keys change them */
	struct history history;
	struct view *view;
	bool is_paused, has_ended;
	uint64_t reset_cut, next_update;
	double own_cpu; /* percent of one CPU, between the last two updates */
	uint64_t cpu_time, cpu_checked;
};

/* The session, and what the options point to, must outlive the feed. */
int feed_init(struct feed *feed, struct session *session, const struct feed_options *options,
	      struct error *err);
void feed_deinit(struct feed *feed);

/*
 * Reads for up to `timeout_ms`. Returns 1 when an update was due or the session has just ended,
 * after which the view is stale until feed_refresh.
 */
int feed_read(struct feed *feed, int timeout_ms, struct error *err);

/* Moves the window up to now, unless the feed is paused. The view is stale afterwards. */
int feed_advance(struct feed *feed, struct error *err);

/* Forgets what is shown. The view is stale afterwards. */
void feed_reset(struct feed *feed);

/* Brings the view up to date with the window and the options. */
int feed_refresh(struct feed *feed, struct error *err);

/* How long a time the view covers, in seconds; 0 if that is unknown. */
double feed_seconds(const struct feed *feed);

/* Off the CPU, every leaf is the scheduler. */
static inline bool feed_ranks_by_total(const struct feed *feed)
{
	if (feed->options.order != ORDER_AUTO)
		return feed->options.order == ORDER_BY_TOTAL;
	return feed->history.profile.run->mode != MODE_ON_CPU;
}

/* A sentence for a view that has no samples. */
const char *feed_why_empty(const struct feed *feed);

/* Writes the view's samples as a recording, and counts them. */
int feed_save(const struct feed *feed, const char *path, uint64_t *saved, struct error *err);
