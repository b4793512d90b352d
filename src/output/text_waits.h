/* The tables that lead the text report of time off the CPU. */
#pragma once

#include <stdio.h>

#include "analysis/waits.h"

/* A line for each kind of wait. */
void text_write_wait_kinds(FILE *stream, const struct view *view, const struct waits *waits);

/* The heaviest `rows` places, and half as many of the idle ones. */
void text_write_wait_places(FILE *stream, const struct view *view, const struct waits *waits,
			    size_t rows);
