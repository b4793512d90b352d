/* Finds the inlined functions, files and lines at many addresses, in one pass over the DWARF. */
#pragma once

#include "debuginfo/debug_server.h"
#include "symbol/finding.h"
#include "symbol/query.h"

struct dwarf_answer {
	struct source_frame *frames; /* as in a finding. The last may have no name. */
	size_t frame_count;
	uint64_t function_start; /* 0 if unknown */
	bool is_partial;	 /* a file is missing that may tell of inlines here */
};

struct dwarf_request {
	struct image *image;
	const char *image_path, *binary_path;
	const struct debug_places *places;
	struct debug_server *server; /* may be NULL */
	struct query_batch queries;

	/* Called at most once for each query. The answer lasts until it returns. */
	void (*take)(void *context, const struct query *query, const struct dwarf_answer *answer);
	void *context;
};

enum dwarf_outcome {
	DWARF_WAS_WHOLE,
	DWARF_LACKED_FILES,
	DWARF_WAS_DAMAGED,
	DWARF_NEEDED_MEMORY,
};

/* It keeps nothing, so the memory of one module's DWARF is free before the next is read. */
enum dwarf_outcome dwarf_lookup(const struct dwarf_request *request);
