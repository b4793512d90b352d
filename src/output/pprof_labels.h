/* The labels of a pprof sample, which docs/reports.md lists. */
#pragma once

#include "analysis/view.h"
#include "output/pprof_stream.h"

#define MAX_PPROF_LABELS 8

struct pprof_labels {
	struct pprof_stream *stream;
	Pprof__Label items[MAX_PPROF_LABELS];
	Pprof__Label *list[MAX_PPROF_LABELS]; /* points to the items, as a message wants them */
	size_t count;
};

/* The texts become strings of the stream. */
void pprof_labels_gather(struct pprof_labels *labels, struct pprof_stream *stream,
			 const struct view *view, const struct profile_entry *entry);
