/*
 * Names a recording's generated code from a perf map that was written after it, as by `jcmd PID
 * Compiler.perfmap`. Pids are used again, so a map counts only while the very process still runs.
 */
#pragma once

#include "model/run.h"

/* A zeroed one is ready. */
struct late_maps {
	ARRAY(struct jit_sighting) sightings;
	ARRAY(bool) seen_frames;
	uint32_t seen_modules;
	bool has_generated_code;
};

void late_maps_deinit(struct late_maps *maps);

/* Notes whose generated code the sample holds. `run` is its own recording's. False without memory.
 */
bool late_maps_note(struct late_maps *maps, const struct catalog *catalog, const struct run *run,
		    const struct sample *sample);

/* After the last sample, since a recording's own names come first. */
void late_maps_offer_names(struct late_maps *maps, struct catalog *catalog);
