#include "symbol/perf_map.h"

#include <ctype.h>
#include <string.h>

#define LINE_LENGTH_MAX 65536
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && isblank((unsigned char)*at))
		at++;
	return at;
}

/* Returns what follows the number and its blanks, or NULL. The byte at `end` is no digit. */
static const char *read_number(const char *at, const char *end, uint64_t *number)
{
	char *after;

	if (!at || at == end || !isxdigit((unsigned char)*at))
		return NULL;
	*number = strtoull(at, &after, 16);
	return *number != UINT64_MAX && isblank((unsigned char)*after) ? skip_blanks(after, end)
								       : NULL;
}

/* `end` is the line's newline. */
static void parse_line(struct perf_map_parser *parser, const char *at, const char *end,
		       struct jit_code *code)
{
	uint64_t start = 0, size = 0;

	if ((size_t)(end - at) >= strlen(BYTE_ORDER_MARK) &&
	    memcmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		at += strlen(BYTE_ORDER_MARK);
	at = skip_blanks(at, end);
	while (end > at && isspace((unsigned char)end[-1]))
		end--;
	if (at == end)
		return;
	at = read_number(read_number(at, end, &start), end, &size);
	if (at && at < end)
		jit_code_add(code, start, size, parser->time, at, end - at);
	else
		parser->bad_line_count++;
}

size_t perf_map_parse(struct perf_map_parser *parser, const char *text, size_t size,
		      struct jit_code *code)
{
	size_t used = 0;

	for (const char *end; used < size && (end = memchr(text + used, '\n', size - used));) {
		if (!parser->is_inside_line)
			parse_line(parser, text + used, end, code);
		parser->is_inside_line = false;
		used = end + 1 - text;
	}
	if (!parser->is_inside_line && size - used >= LINE_LENGTH_MAX) {
		parser->is_inside_line = true;
		parser->bad_line_count++;
	}
	return parser->is_inside_line ? size : used;
}
