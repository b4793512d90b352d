/*
 * Copies entries from one catalog to another, with all that they refer to and their names. Each is
 * copied once, so that importing it again costs one look-up. Both catalogs may grow meanwhile.
 * When memory runs out, ids come back as 0 and the target's `out_of_memory` is set.
 */
#pragma once

#include "model/sample.h"

struct id_map {
	ARRAY(uint32_t) ids; /* by id in the source; 0 until it is copied */
};

/* Set `from` and `to`, which may be the same, and zero the rest. */
struct catalog_import {
	const struct catalog *from;
	struct catalog *to;
	const struct table
		*taken_frames; /* if set, stacks come from these: see catalog_take_frames */
	struct id_map strings, modules, locations, functions, frames, threads, event_types;
	ARRAY(uint32_t) path; /* scratch space */
};

/* Forgets what was copied. The import stays usable. */
void catalog_import_deinit(struct catalog_import *import);

uint32_t catalog_import_string(struct catalog_import *import, uint32_t id);
uint32_t catalog_import_module(struct catalog_import *import, uint32_t id);
uint32_t catalog_import_location(struct catalog_import *import, uint32_t id);
uint32_t catalog_import_stack(struct catalog_import *import, uint32_t id);
uint32_t catalog_import_thread(struct catalog_import *import, uint32_t id);
uint32_t catalog_import_event_type(struct catalog_import *import, uint32_t id);

/* Rewrites every id in the sample. False when memory runs out. */
bool catalog_import_sample(struct catalog_import *import, struct sample *sample);
