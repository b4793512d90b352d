/* The parts of the text and json reports that tell of locks and of timed calls. */
#pragma once

#include "analysis/spans.h"
#include "output/json_stream.h"

/* `rows` is the most groups to list. Fewer get their stacks. */
void span_text_write(FILE *stream, const struct view *view, const struct spans *spans, size_t rows);

/* Writes the member "locks" or "calls", after a comma. */
void span_json_write(struct json_stream *stream, const struct view *view,
		     const struct spans *spans);
