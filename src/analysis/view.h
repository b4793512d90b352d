/*
 * A profile as it is shown: filtered, named and weighed. Frames that look alike are one, whatever
 * their process, address or source. analysis/view_builder.h makes it.
 */
#pragma once

#include "analysis/frame_set.h"
#include "analysis/profile.h"

/* What stands above a stack's root, in this order. */
enum view_group {
	GROUP_HOST = 1 << 0,
	GROUP_CGROUP = 1 << 1,
	GROUP_PROCESS = 1 << 2, /* "name-pid" */
	GROUP_THREAD = 1 << 3,	/* "name-pid/tid" */
	GROUP_COMM = 1 << 4,	/* the thread's name */
};

struct display_options {
	bool no_inline, lines, full_names;
	bool states;	      /* end off-CPU stacks in [blocked] or [preempted] */
	bool keep_sources;    /* frames from different sources are different nodes */
	bool merge_libraries; /* functions of one name share a label, which has no library */
	bool merge_unnamed;   /* see analysis/unnamed.h; showing lines keeps addresses apart */
	bool explains_waits;  /* even where the frame set would not: see frame_explain_wait */
	uint8_t frame_set;
	uint8_t groups; /* a set of view_groups */
};

enum frame_choice {
	FRAMES_ALL,
	FRAMES_USER,   /* hides kernel frames, and the samples that have no others */
	FRAMES_KERNEL, /* the reverse */
};

enum label_kind {
	LABEL_ROOT,  /* label 0, "all" */
	LABEL_GROUP, /* a host, process or thread, above the frames */
	LABEL_USER,
	LABEL_KERNEL,
	LABEL_MARK,  /* [truncated] or [gap] */
	LABEL_STATE, /* [blocked] or [preempted], below the leaf */
	LABEL_KIND_COUNT
};

/* What a frame shows. The strings may hold any bytes, and are "" where they do not apply. */
struct label {
	const char *name; /* ends in " (file:line)" where lines are shown */
	const char *library;
	uint32_t kind;

	/* Not part of the identity. */
	const char *language; /* NULL in native code */
	uint32_t function;    /* in the catalog: the first that got this label, or 0 */
	uint32_t file, line;  /* a catalog string, and a number, where lines are shown */
	uint64_t self, total; /* a stack counts once, however often it recurses */
};

/* The shown stacks form a tree. Node 0 is its root, and a parent's id is below its children's. */
struct view_node {
	uint32_t parent, label;
	uint8_t source; /* this and is_inline are 0 unless the view keeps sources apart */
	bool is_inline;

	uint8_t role;	   /* an enum frame_role, if the view keeps sources apart */
	bool is_outermost; /* no ancestor has its label */
};

/* A profile entry that is shown. Many may share a node. */
struct view_stack {
	uint32_t node; /* the leaf: following `parent` to 0 visits the shown frames */
	uint32_t entry;
	uint64_t weight;
};

enum weight_unit {
	WEIGHT_IN_SAMPLES,
	WEIGHT_IN_HITS,
	WEIGHT_IN_EVENTS,
	WEIGHT_IN_NANOSECONDS,	/* the period of a clock event */
	WEIGHT_IN_MICROSECONDS, /* off-CPU and wall time: held as nanoseconds until view_amount */
	WEIGHT_IN_BYTES,
};

/* What passed the filter of one event type. */
struct view_event {
	uint64_t samples, period;
	uint64_t first_period;
	bool period_varies;
	bool is_shown;
};

#define THREAD_STATE_COUNT (STATE_PREEMPTED + 1)

struct view {
	const struct catalog *catalog;
	const struct profile *profile;
	struct display_options display;
	enum frame_choice frames;
	/* This saves most of the memory: the nodes are of one stack at a time. See view_visit. */
	bool has_no_tree;
	struct table labels, nodes;  /* they may hold some that weigh nothing */
	ARRAY(uint64_t) node_totals; /* by node */
	ARRAY(struct view_stack) stacks;
	ARRAY(struct view_event) events; /* by event type */

	bool is_filtered; /* the filter has left out some samples */
	uint64_t skipped_time,
		duration;  /* nanoseconds of the run: before the time range, and in it */
	bool mixes_events; /* those shown have nothing in common but that they are samples */
	bool weighs_live_bytes;
	uint32_t freed_event; /* the event type of frees, or 0 */
	enum weight_unit unit;
	uint64_t total, complete, by_state[THREAD_STATE_COUNT]; /* weights */
	struct tally tally; /* what passed the filter, with the events that are not shown */
};

static inline const struct label *view_label(const struct view *view, uint32_t label)
{
	return (const struct label *)view->labels.entries + label;
}

static inline const struct view_node *view_node(const struct view *view, uint32_t node)
{
	return (const struct view_node *)view->nodes.entries + node;
}

static inline const struct label *view_node_label(const struct view *view, uint32_t node)
{
	return view_label(view, view_node(view, node)->label);
}

static inline const struct profile_entry *view_entry(const struct view *view,
						     const struct view_stack *stack)
{
	return profile_entry(view->profile, stack->entry);
}

static inline bool label_is_function(const struct label *label)
{
	return label->kind == LABEL_USER || label->kind == LABEL_KERNEL;
}

/* Marks belong to the user frames. */
static inline bool choice_hides_frame(enum frame_choice choice, const struct catalog *catalog,
				      const struct frame *frame)
{
	return choice != FRAMES_ALL &&
	       catalog_location_is_kernel(catalog, frame->location) != (choice == FRAMES_KERNEL);
}

static inline bool view_hides_frame(const struct view *view, const struct frame *frame)
{
	return choice_hides_frame(view->frames, view->catalog, frame);
}

/* The nodes of a stack, leaf first, without the root. */
struct view_path {
	ARRAY(uint32_t) nodes;
};

/* False when memory runs out. */
bool view_path_trace(struct view_path *path, const struct view *view, uint32_t node);

static inline void view_path_deinit(struct view_path *path)
{
	array_deinit(&path->nodes);
}

/* The bytes of an entry of allocations that were not freed again. */
uint64_t view_live_bytes(const struct view *view, const struct profile_entry *entry);

/* A weight in the view's unit. Only nothing is rounded to 0. */
uint64_t view_amount(const struct view *view, uint64_t weight);

double view_percent(const struct view *view, uint64_t weight);

#define WEIGHT_TEXT_SIZE 32

/* For people: "1234", "12.3M" or "1.25 s". Returns `text`. */
const char *weight_format(enum weight_unit unit, uint64_t weight, char text[WEIGHT_TEXT_SIZE]);

/* "samples", "microseconds" and so on. */
const char *weight_unit_name(enum weight_unit unit);

/* "running", "blocked" or "preempted". */
const char *thread_state_name(enum thread_state state);

/* Why the view may have no stack, and what to try. NULL if it has any. */
const char *explain_emptiness(const struct view *view);
