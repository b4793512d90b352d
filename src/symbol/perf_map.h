/* The lines of /tmp/perf-PID.map: "START SIZE name", with the numbers in hex. */
#pragma once

#include "symbol/jit_code.h"

/* A zeroed parser is ready. */
struct perf_map_parser {
	uint64_t time; /* given to the functions that it adds */
	size_t bad_line_count;
	bool is_inside_line; /* set it to skip up to the next line */
};

/*
 * Adds the functions of whole lines, and returns how many bytes it has used. A last line with no
 * end may still be being written, and is left for the next call.
 */
size_t perf_map_parse(struct perf_map_parser *parser, const char *text, size_t size,
		      struct jit_code *code);
