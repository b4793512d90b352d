/*
 * Reads folded text, "comm;root;...;leaf WEIGHT", from lbrstack or any other tool. Each line
 * becomes one sample whose count is the weight. Some tools write no comm.
 */
#pragma once

#include "model/sample.h"
#include "store/input.h"

/* Set `input` and `catalog`, and zero the rest. */
struct folded_reader {
	struct input *input;
	struct catalog *catalog;
	uint64_t line_number;
	uint64_t stack_count;  /* of lines that have names */
	uint64_t empty_count;  /* of lines that have only a count */
	uint64_t paired_count; /* of lines that seem to have two counts */
	bool has_frames, lacks_comms;
	ARRAY(char) line;
};

void folded_reader_deinit(struct folded_reader *reader);

/* Hands over some lines. Returns 1 if there may be more, 0 at the end, or a negative errno. */
int folded_reader_read(struct folded_reader *reader, const struct sample_sink *sink,
		       struct error *err);
