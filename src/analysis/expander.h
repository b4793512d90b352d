/*
 * Expands a catalog's stacks into a view's nodes: groups, inlines, marks and states. It remembers
 * its work, so that each frame is expanded about once. Private to src/analysis.
 */
#pragma once

#include "analysis/view_builder.h"

/* The labels of a location: its function's, and then those of what is inlined there. */
struct location_labels {
	uint32_t function;		     /* 0 until the location is labelled */
	uint32_t first_inline, inline_count; /* in `inline_labels`, outermost first */
	bool may_explain_thread;
};

/* A frame may stand under many groups. This is where it was last put. */
struct placed_frame {
	uint32_t group_node; /* plus one; 0 if the frame has not been placed */
	uint32_t node;
};

struct expander {
	struct view *view;
	size_t namings_seen;
	bool out_of_memory;

	struct string_pool strings;
	ARRAY(uint32_t) inline_labels;
	ARRAY(struct location_labels) locations; /* by location */
	ARRAY(struct placed_frame) placed;	 /* by frame */
	ARRAY(uint32_t) group_nodes;		 /* by thread; plus one */
	ARRAY(uint32_t) pending;		 /* frames on the way to the root */

	/* The tree under the previous groups. Its memory is kept, since new memory is slow. */
	struct table old_nodes;
	ARRAY(uint32_t) old_group_nodes;
	ARRAY(struct placed_frame) moved; /* by old node */
	bool merges_groups;
	ARRAY(uint32_t) unlisted; /* moved nodes that are hashed only once a node is looked up */
};

#define NODE_HIDDEN UINT32_MAX

/* It owns the view's labels and nodes. Restart it before the first use. */
void expander_init(struct expander *expander, struct view *view);
void expander_deinit(struct expander *expander);

/* Forgets all labels and nodes but the root. False when memory runs out. */
bool expander_restart(struct expander *expander);

/* For a view with no tree: keeps the labels and the root. */
void expander_forget_nodes(struct expander *expander);

/* Whether a location that it has expanded has had a new name since. */
bool expander_is_stale(const struct expander *expander);

/* Call it after the catalog has grown. False when memory runs out. */
bool expander_catch_up(struct expander *expander);

/*
 * The stack's leaf node, or NODE_HIDDEN if the choice of frames leaves nothing of it. Check
 * `out_of_memory` afterwards.
 */
uint32_t expander_place(struct expander *expander, uint32_t thread, uint32_t stack,
			enum thread_state state);

/*
 * After the view's groups have changed: starts a tree that has only the new groups, into which
 * expander_move copies stacks of the old one. False when memory runs out.
 */
bool expander_regroup(struct expander *expander);

/* Gives the new leaf node, far sooner than expander_place would. It keeps `is_outermost`. */
uint32_t expander_move(struct expander *expander, uint32_t thread, uint32_t old_leaf);
