/* Finds the functions whose unwind data is missing or false. Private to src/analysis. */
#pragma once

#include "analysis/alignment.h"
#include "binary/image_store.h"

struct flaw_search {
	struct comparison *comparison;
	struct image_store *images; /* may be NULL */
	struct table modules;
	ARRAY(size_t) last_stacks; /* for each function, the last one charged to it, plus one */
};

/* These two return false when memory runs out. */
bool flaw_search_init(struct flaw_search *search, struct comparison *comparison,
		      struct image_store *images);
bool flaw_search_add(struct flaw_search *search, size_t stack, const struct user_frames *merged);

void flaw_search_deinit(struct flaw_search *search);
