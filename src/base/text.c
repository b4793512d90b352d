#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_SIZE sizeof("\\xNN")

static bool is_printable(uint32_t code)
{
	const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	const bool reorders_text =
		(code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
	const bool is_noncharacter = code == 0xfffe || code == 0xffff; /* XML forbids them */

	return !is_control && !reorders_text && !is_surrogate && !is_noncharacter &&
	       code <= 0x10ffff;
}

/* The length of the printable character that starts the text, or 0. */
static size_t printable_length(const unsigned char *text)
{
	static const uint32_t least_of_length[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (text[0] < 0x80)
		return is_printable(text[0]);
	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	const size_t length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
	uint32_t code = text[0] & (0x7f >> length);

	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least_of_length[length] && is_printable(code) ? length : 0;
}

/* Moves one character of the text to `piece`, and returns the piece's length. */
static size_t take_piece(const char **text, const char *reserved, char piece[PIECE_SIZE])
{
	const size_t length = printable_length((const unsigned char *)*text);

	if (!length || strchr(reserved, **text))
		return snprintf(piece, PIECE_SIZE, "\\x%02x", (unsigned char)*(*text)++);
	memcpy(piece, *text, length);
	*text += length;
	return length;
}

void text_escape(char *out, size_t size, const char *text, const char *reserved)
{
	size_t used = 0;

	while (*text) {
		char piece[PIECE_SIZE];
		const size_t length = take_piece(&text, reserved, piece);

		if (used + length >= size)
			break;
		memcpy(out + used, piece, length);
		used += length;
	}
	out[used] = '\0';
}

char *text_escaped(const char *text, const char *reserved)
{
	const size_t size = TEXT_ESCAPED_SIZE(strlen(text));
	char *escaped = malloc(size);

	if (escaped)
		text_escape(escaped, size, text, reserved);
	return escaped;
}

void text_write(FILE *stream, const char *text, const char *reserved)
{
	while (*text) {
		char piece[PIECE_SIZE];
		const size_t length = take_piece(&text, reserved, piece);

		fwrite_unlocked(piece, 1, length, stream);
	}
}

void text_append(char *text, size_t size, const char *format, ...)
{
	const size_t used = strlen(text);
	va_list args;

	va_start(args, format);
	vsnprintf(text + used, size - used, format, args);
	va_end(args);
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	const size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *text_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
