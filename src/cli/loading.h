/* Reads a whole session into a profile, and shows its progress on a terminal. */
#pragma once

#include "analysis/aggregate.h"
#include "pipeline/session.h"

struct loaded_profile {
	struct session *session;
	struct profile profile;
};

/* Set `session` first. Afterwards every location is named. The filter must outlive the profile. */
int load_profile(struct loaded_profile *loaded, const struct filter *filter, bool keeps_timeline,
		 struct error *err);

void loaded_profile_deinit(struct loaded_profile *loaded);
