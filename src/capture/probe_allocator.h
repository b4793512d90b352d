/* Finds the allocators that the targets use, and the sites that follow their blocks. */
#pragma once

#include "capture/probe.h"
#include "capture/targets.h"

/* One probe for all of them. `words` are the command's, or NULL. */
int probe_init_allocators(struct probe *probe, const struct targets *targets, char *const *words,
			  struct error *err);
