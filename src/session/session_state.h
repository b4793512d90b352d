/* What the live and the file session share. Private to src/session. */
#pragma once

#include <signal.h>

#include "model/catalog_import.h"
#include "session/session.h"

/* The part that differs. `self` is the session's `source`. */
struct source_methods {
	int (*read)(void *self, int timeout_ms, const struct sample_sink *sink, struct error *err);
	void (*free)(void *self);
	/* These may be NULL. */
	int (*flush_sleeps)(void *self, const struct sample_sink *sink, struct error *err);
	bool (*move_to_catalog)(void *self, struct catalog_import *import);
};

struct session {
	struct catalog *catalog;
	uint64_t catalog_start;
	bool has_shed_stacks; /* of this catalog */
	struct image_store *images;
	struct symbolizer *symbolizer;
	size_t branch_bulk; /* what the catalog began with, for the counts of branches */
	struct run run;
	struct tally tally;
	int command_status;
	volatile sig_atomic_t stop_requested, is_interrupted;
	const struct source_methods *methods;
	void *source;
};

/* A session with no source yet. NULL means no memory. */
struct session *session_new(const struct symbolizer_options *symbols, bool is_live);

struct resolve_context session_resolve_context(struct session *session, struct run *run,
					       uint32_t kernel_module);
