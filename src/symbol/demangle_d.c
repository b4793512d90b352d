#include "symbol/demangle_d.h"

#include <ctype.h>
#include <demangle.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "symbol/demangle.h"

#define EXPANDED_SIZE_MAX (4 << 20)
#define LETTER_COUNT 26

/* After a "Q" stands how far back it refers, in letters of which the last is small. 0 if not. */
static size_t read_distance(const char *digits)
{
	size_t distance = 0;

	for (; *digits >= 'A' && *digits <= 'Z' && distance < SYMBOL_SIZE_MAX; digits++)
		distance = distance * LETTER_COUNT + (*digits - 'A');
	return *digits >= 'a' && *digits <= 'z' ? distance * LETTER_COUNT + (*digits - 'a') : 0;
}

/*
 * References to earlier types can make a name exponentially long, and this demangler cannot be
 * stopped. A type ends before the reference to it, which bounds what each one adds.
 */
static bool is_modest(const char *symbol)
{
	uint32_t size_before[SYMBOL_SIZE_MAX] = { 0 };

	for (size_t at = 0; symbol[at]; at++) {
		const size_t distance = symbol[at] == 'Q' ? read_distance(symbol + at + 1) : 0;
		const bool repeats_type = distance && distance <= at &&
					  !isdigit((unsigned char)symbol[at - distance]);

		size_before[at + 1] = size_before[at] + 1;
		if (repeats_type)
			size_before[at + 1] += size_before[at] - size_before[at - distance];
		if (size_before[at + 1] > EXPANDED_SIZE_MAX)
			return false;
	}
	return true;
}

char *demangle_d(const char *symbol)
{
	char bare[SYMBOL_SIZE_MAX];

	/* An interface's entry to a method is "_DTi", an offset, and the method's symbol. */
	if (text_starts_with(symbol, "_DTi"))
		symbol += strspn(symbol + 1, "DTi0123456789") + 1;
	/* gdc marks its copies and parts of a function as gcc does: ".part.0". */
	snprintf(bare, sizeof(bare), "%.*s", (int)strcspn(symbol, "."), symbol);
	/* libiberty knows a parameter's `scope return`, but not yet `return scope`. */
	for (char *marks = bare; (marks = strstr(marks, "NkM"));)
		marks = mempcpy(marks, "MNk", strlen("MNk"));
	return is_modest(bare) ? dlang_demangle(bare, DMGL_DLANG) : NULL;
}

/* From an opening quote to just after the closing one. */
static const char *skip_quoted(const char *text)
{
	const char *end = text + 1;

	while (*end && *end != *text)
		end++;
	return *end ? end + 1 : text + 1;
}

/* From an opening bracket, past the closing one and any word such as "const" after it. */
static const char *skip_arguments(const char *text)
{
	int depth = 0;

	do {
		depth += (*text == '(') - (*text == ')');
		text = *text == '"' || *text == '\'' ? skip_quoted(text) : text + 1;
	} while (*text && depth);
	return text + strcspn(text, ".");
}

/* A template's only member has the template's name, which is enough once. */
static const char *skip_namesake(const char *text, const char *name, size_t length)
{
	const bool repeats = *text == '.' && strncmp(text + 1, name, length) == 0 &&
			     strchr("(.", text[1 + length]);

	return repeats ? text + 1 + length : text;
}

void d_name_shorten(char *name)
{
	const char *last_part = name;
	char *out = name;

	for (const char *in = name; *in;) {
		if (text_starts_with(in, "!(")) {
			in = skip_namesake(skip_arguments(in + 1), last_part, out - last_part);
		} else if (*in == '(') {
			in = skip_arguments(in);
		} else {
			last_part = *in == '.' ? out + 1 : last_part;
			*out++ = *in++;
		}
	}
	*out = '\0';
}
