/* Phrases and columns that several writers share. */
#pragma once

#include <stdio.h>

#include "analysis/diff.h"

/* "on-cpu", "off-cpu" or "wall". */
const char *run_mode_name(enum run_mode mode);

/* The innermost function at a location. */
const char *location_name(const struct catalog *catalog, uint32_t location);

/* A mark's name, or that of the function whose code holds the frame. */
const char *frame_name(const struct catalog *catalog, const struct frame *frame);

/* The heading of a column of weights: "Samples", "Time" and so on. */
const char *weight_heading(enum weight_unit unit);

/* "12 samples" or "1.25 s". Returns `text`. */
const char *weight_in_words(const struct view *view, uint64_t weight, char text[WEIGHT_TEXT_SIZE]);

/* Fills exactly `width` columns with the text made printable. One that is cut ends in "...". */
void write_padded(FILE *stream, const char *text, size_t width);

/* The columns that the whole text would fill. */
size_t printed_width(const char *text);

/* Writes "name  library", with nothing after the name if it has no library. */
void write_label(FILE *stream, const struct label *label);

#define HEADLINE_SIZE 1024

/* What was recorded, for a title: "make -j8 (cycles, 1.25 s)". It may hold any bytes. */
void view_headline(const struct view *view, char headline[HEADLINE_SIZE]);

/* How the time divides among the states. It is empty for a profile of time on the CPU. */
void view_describe_states(const struct view *view, char line[HEADLINE_SIZE]);

/* "Before: " or "After: ", the headline, and the side's size and completeness. */
void diff_describe_side(const struct diff *diff, enum side side, char line[HEADLINE_SIZE]);

/* Writes the headline and how far to trust the view, on a few lines. */
void write_preamble(FILE *stream, const struct view *view);
