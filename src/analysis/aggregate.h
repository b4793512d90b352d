/* Adds samples up into a profile, at the cost of one hash lookup each. */
#pragma once

#include "analysis/filter.h"

/*
 * The run and the filter, which may be NULL, must outlive the profile. To keep the samples' times,
 * set `keeps_moments` or the timeline's options before the first.
 */
void profile_init(struct profile *profile, const struct run *run, const struct filter *filter);
void profile_deinit(struct profile *profile);

/* Forgets every sample. */
void profile_reset(struct profile *profile);

struct sample_sink profile_sink(struct profile *profile);

/* After the last sample: makes the timeline reach the run's end. */
int profile_finish(struct profile *profile, struct error *err);

/*
 * The sink's three steps, for a caller that keeps samples and counts them later. The first applies
 * the filter, which may trim the sample. The second returns NULL when memory runs out. A view
 * passes over an entry with no samples.
 */
bool profile_admit(struct profile *profile, struct sample *sample);
struct profile_entry *profile_entry_for(struct profile *profile, const struct sample *sample);
void profile_count(struct profile *profile, struct profile_entry *entry,
		   const struct sample *sample);
