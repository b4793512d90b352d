/* Finds the functions at which frame-pointer walks go wrong. Private to src/analysis. */
#pragma once

#include "analysis/alignment.h"
#include "binary/image_store.h"

enum frame_habit {
	HABIT_NOT_READ,
	HABIT_UNKNOWN, /* its code cannot be had */
	HABIT_KEEPS_POINTER,
	HABIT_OMITS_POINTER,
};

struct suspect {
	uint8_t habit;
	bool was_stepped_through;
	size_t last_stack; /* the last one blamed on it, plus one */
};

struct breaker_search {
	struct comparison *comparison;
	struct image_store *images;
	ARRAY(struct suspect) functions, modules;
};

/* `images` may be NULL. False when memory runs out. */
bool breaker_search_init(struct breaker_search *search, struct comparison *comparison,
			 struct image_store *images);
void breaker_search_deinit(struct breaker_search *search);

/* Takes the walk of one of the view's stacks. Only the first `blameable` frames can be blamed. */
void breaker_search_add(struct breaker_search *search, size_t stack,
			const struct user_frames *merged, size_t blameable,
			const struct alignment *walk);

/* Ranks the comparison's breakers. */
void breaker_search_finish(struct breaker_search *search);
