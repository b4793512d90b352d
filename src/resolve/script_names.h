/* Keeps the notes that runtimes' passes send, and turns their frames into locations. */
#pragma once

#include "model/event.h"
#include "runtime/runtime.h"

#define SCRIPT_CACHE_SIZE 8192

struct script_names {
	struct table notes;
	struct {
		uint64_t identity;
		uint32_t position, location;
	} cache[SCRIPT_CACHE_SIZE];
};

void script_names_init(struct script_names *names);
void script_names_deinit(struct script_names *names);

/* False when memory runs out. */
bool script_names_take_note(struct script_names *names, const struct event *event);

/* Drops the notes that will be sent again if they are still needed. */
void script_names_tidy(struct script_names *names, uint64_t time);

/* Call this when the catalog's ids have become void. */
void script_names_start_over(struct script_names *names);

/* Returns 0 if the frame has no name, or FRAME_HIDDEN. */
uint32_t script_names_locate(struct script_names *names, struct catalog *catalog,
			     const struct runtime_host *host, const struct runtime_item *frame);
