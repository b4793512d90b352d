#include "runtime/wide_text.h"

#include <iconv.h>

#define REPLACEMENT 0xfffd

static bool is_character(uint32_t code)
{
	return code && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

bool wide_text_to_utf8(struct cursor text, unsigned width, char *out, size_t size)
{
	if (text.failed || !width || width > sizeof(uint32_t))
		return false;

	/* glibc has this pair built in, so it works in the static program too. */
	iconv_t converter = iconv_open("UTF-8", "UCS-4LE");
	size_t room = size - 1;
	bool fits = true;

	if (converter == (iconv_t)-1)
		return false;
	while (fits && text.left >= width) {
		uint32_t code = cursor_uint(&text, width);
		char *from = (char *)&code;
		size_t left = sizeof(code);

		code = is_character(code) ? code : REPLACEMENT;
		fits = iconv(converter, &from, &left, &out, &room) != (size_t)-1;
	}
	*out = '\0';
	iconv_close(converter);
	return fits;
}
