#include "output/json_stream.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"

json_t *json_printable(const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text, "");

	return json_string(escaped);
}

json_t *json_text(const char *text)
{
	json_t *exact = json_string(text);

	return exact ? exact : json_printable(text);
}

json_t *json_count(uint64_t count)
{
	return json_integer(count > INT64_MAX ? INT64_MAX : (json_int_t)count);
}

json_t *json_weight(const struct view *view, uint64_t weight)
{
	return json_count(view_amount(view, weight));
}

json_t *json_append(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

json_t *json_put(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static int write_piece(const char *piece, size_t size, void *file)
{
	for (size_t i = 0; i < size; i++) {
		if (piece[i] == '<' || piece[i] == '>' || piece[i] == '&')
			fprintf(file, "\\u%04x", piece[i]);
		else
			fputc_unlocked(piece[i], file);
	}
	return 0;
}

static void dump(struct json_stream *stream, json_t *value, size_t flags)
{
	flags |= JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
	if (json_dump_callback(value, write_piece, stream->file, flags) < 0)
		stream->out_of_memory = true;
	json_decref(value);
}

void json_stream_value(struct json_stream *stream, json_t *value)
{
	dump(stream, value, 0);
}

void json_stream_open(struct json_stream *stream, json_t *object)
{
	fputc('{', stream->file);
	dump(stream, object, JSON_EMBED);
}

void json_stream_item(const struct json_stream *stream, size_t index)
{
	fputs(index ? ",\n" : "\n", stream->file);
}

int json_stream_result(const struct json_stream *stream, struct error *err)
{
	return stream->out_of_memory ? error_no_memory(err) : 0;
}
