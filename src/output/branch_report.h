/* Taken branches, for people and for programs. docs/branches.md explains the columns. */
#pragma once

#include "analysis/branch_findings.h"
#include "output/json_stream.h"

/* `limit` is the most branches to list, or 0 for all. */
int branch_text_write(FILE *stream, const struct branch_findings *findings, size_t limit,
		      struct error *err);

/* Adds "branches", "blocks" and "loops" to an open object. */
void branch_json_write(struct json_stream *stream, const struct branch_findings *findings);

/* A location as the view would show it. The strings are "" where they are unknown. */
struct code_place {
	const char *name, *library, *file;
	uint32_t line;
	uint64_t address;
};

struct code_place code_place_of(const struct view *view, uint32_t location);
