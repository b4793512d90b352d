/* The records of jit-PID.dump, as the kernel's jitdump-specification.txt describes them. */
#pragma once

#include "symbol/jit_code.h"

/* A zeroed parser is ready. */
struct jitdump_parser {
	uint64_t time; /* for functions whose own times count CPU cycles */
	bool has_header, counts_cycles;
	bool is_damaged; /* nothing more is read */
};

/*
 * Adds the functions that were loaded or moved, and returns the offset at which to go on. That is
 * less than `size` if a record is unfinished, and more if the rest of one is of no interest.
 */
uint64_t jitdump_parse(struct jitdump_parser *parser, const void *bytes, size_t size,
		       struct jit_code *code);
