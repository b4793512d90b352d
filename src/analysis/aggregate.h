/* Adds samples up into a profile, at the cost of one hash lookup each. */
#pragma once

#include "analysis/filter.h"

/*
 * The run and the filter, which may be NULL, must outlive the profile. Set `keeps_timeline` before
 * the first sample to keep each one's time.
 */
void profile_init(struct profile *profile, const struct run *run, const struct filter *filter);
void profile_deinit(struct profile *profile);

/* Forgets every sample. */
void profile_reset(struct profile *profile);

struct sample_sink profile_sink(struct profile *profile);
