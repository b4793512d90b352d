/* Writes a profile in any of the report formats. */
#pragma once

#include <stdio.h>

#include "analysis/view_builder.h"
#include "output/pprof_compact.h"

struct image_store;

enum report_format {
	FORMAT_TEXT,
	FORMAT_TREE,
	FORMAT_FOLDED,
	FORMAT_JSON,
	FORMAT_SVG,
	FORMAT_HTML,
	FORMAT_PPROF,
	FORMAT_FIREFOX,	 /* needs the profile's moments */
	FORMAT_BRANCHES, /* these three need counts of branches */
	FORMAT_BOLT,
	FORMAT_LLVM,
	FORMAT_COUNT
};

#define FORMAT_BIT(format) (1U << (format))

enum function_order {
	ORDER_AUTO, /* by total off the CPU, where every leaf is the scheduler; else by self */
	ORDER_BY_SELF,
	ORDER_BY_TOTAL,
};

/* Zero values are the defaults, but for `limit`. */
struct report_options {
	enum report_format format;
	struct view_options view; /* with no groups, stacks are grouped by comm */
	enum function_order order;
	size_t limit;		     /* of text: the most functions to list, or 0 for all */
	double min_percent;	     /* of a tree: lighter nodes are left out */
	bool from_leaf;		     /* of a tree or a flame graph */
	struct pprof_limits compact; /* of pprof: zeros write it in full */
	const char *binary;	     /* of bolt and llvm: a path, or NULL for the program */
	struct image_store *images;  /* which is then looked for here */
	bool is_quiet; /* no notice of an empty profile or of events that are not shown */
};

/* The timeline that the report would show. It can do without one. */
struct timeline_options report_timeline(const struct report_options *options);

/* Name the catalog's locations first. The caller checks the stream for failed writes. */
int report_write(FILE *stream, const struct catalog *catalog, const struct profile *profile,
		 const struct report_options *options, struct error *err);

/*
 * Fails if the filter names an event that the profile lacks. Logs why the view is empty, or which
 * events it leaves out.
 */
int report_check_view(const struct view *view, const struct filter *filter, struct error *err);

/*
 * Fails if the time range cannot apply to the run. If it keeps nothing or everything, this logs why
 * and returns 1.
 */
int report_check_time(const struct profile *profile, struct error *err);

bool report_orders_by_total(const struct report_options *options, const struct run *run);
