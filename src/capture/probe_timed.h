/* Finds the sites that time a function, also where it ends by a jump into a library. */
#pragma once

#include "capture/probe.h"
#include "capture/probe_function.h"

/* `path` is the real one of the probe's binary. Its libraries are sought in the `pids` first. */
int probe_time_functions(struct probe *probe, struct image *image, const char *path,
			 const entry_list *entries, const id_list *pids, struct error *err);
