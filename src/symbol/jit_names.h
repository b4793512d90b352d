/* Names generated code, in all processes, as it was at each sample's time. */
#pragma once

#include "model/event.h"

struct jit_names;

/* `sysroot` may be NULL. NULL means no memory. */
struct jit_names *jit_names_new(const char *sysroot);
void jit_names_free(struct jit_names *names);

void jit_names_note_mapping(struct jit_names *names, uint32_t pid, bool is_live,
			    const struct mapping_event *mapping);
void jit_names_note_exit(struct jit_names *names, uint32_t pid);

uint32_t jit_names_add_location(struct jit_names *names, struct catalog *catalog, uint32_t pid,
				uint64_t time, const struct location *location);

/*
 * Names the locations whose functions were announced only after their first samples.
 * With `checks_ends`, a file that its process has left in the middle of an entry gets a warning.
 */
void jit_names_catch_up(struct jit_names *names, struct catalog *catalog, bool checks_ends);

/* Drops the ids of a catalog. */
void jit_names_forget(struct jit_names *names);
