/* Writes Jansson's values piece by piece, so that a large document is never in memory at once. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "analysis/view.h"

/* A failed allocation gives a NULL value, which is remembered here and reported at the end. */
struct json_stream {
	FILE *file;
	bool out_of_memory;
};

/* Any bytes as a string. Text that is not UTF-8 is escaped as text_escape does it. */
json_t *json_text(const char *text);

/* The same, but always fit to be shown. */
json_t *json_printable(const char *text);

/* JSON's integers are signed. */
json_t *json_count(uint64_t count);

/* A weight in the view's unit. */
json_t *json_weight(const struct view *view, uint64_t weight);

/* Adds the item, and returns the array. Frees both and returns NULL if that fails. */
json_t *json_append(json_t *array, json_t *item);

/* The same for an object's member. */
json_t *json_put(json_t *object, const char *key, json_t *value);

/* These free the value. They write ASCII with no <, > or &, which is safe in HTML and XML. */
void json_stream_value(struct json_stream *stream, json_t *value);
/* Writes an object without its closing brace, for the caller to add members that are too large. */
void json_stream_open(struct json_stream *stream, json_t *object);

/* Starts the item with this index in an array, on a line of its own. */
void json_stream_item(const struct json_stream *stream, size_t index);

int json_stream_result(const struct json_stream *stream, struct error *err);
