/* The labels of a pprof sample, which docs/reports.md lists. */
#pragma once

#include "analysis/view.h"

#define MAX_PPROF_LABELS 8
#define CONTAINER_ID_LENGTH 64

struct pprof_labels {
	size_t count;
	const char *keys[MAX_PPROF_LABELS], *texts[MAX_PPROF_LABELS];

	/* The texts that the catalog lacks. */
	char pid[sizeof("4294967295")], tid[sizeof("4294967295")];
	char container[CONTAINER_ID_LENGTH + 1];
};

/* A collector makes a series for each value of a label, so a compact sample has no pid or tid. */
void pprof_labels_gather(struct pprof_labels *labels, const struct view *view,
			 const struct profile_entry *entry, bool is_compact);
