/* Reads a whole session into a profile, and shows its progress on a terminal. */
#pragma once

#include "analysis/aggregate.h"
#include "session/session.h"

struct loaded_profile {
	struct session *session;
	struct profile profile;
	bool keeps_moments, keeps_files_apart;
	struct timeline_options timeline;
	bool runs_command; /* whose output a line of progress would get mixed up with */
};

/* Set all but `profile` first. Afterwards every location is named. The filter must outlive it. */
int load_profile(struct loaded_profile *loaded, const struct filter *filter, struct error *err);

void loaded_profile_deinit(struct loaded_profile *loaded);
