#include "symbol/demangle.h"

#include <ctype.h>
#include <demangle.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/scope.h"
#include "base/text.h"
#include "symbol/demangle_d.h"

#define PLT_SUFFIX "@plt"
#define CUT_MARK "..."
#define TEXT_LENGTH_MAX (DEMANGLED_SIZE - sizeof(CUT_MARK PLT_SUFFIX))

typedef int demangler(const char *symbol, int options, demangle_callbackref append, void *context);

struct output {
	char *text;
	size_t length;
	jmp_buf when_full;
};

/* A symbol's back references can make its name exponentially long, so the demangler is stopped. */
static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	const size_t taken = MIN(length, TEXT_LENGTH_MAX - output->length);

	memcpy(output->text + output->length, piece, taken);
	output->length += taken;
	output->text[output->length] = '\0';
	if (taken < length) {
		memcpy(output->text + output->length, CUT_MARK, sizeof(CUT_MARK));
		longjmp(output->when_full, 1);
	}
}

static bool run(demangler *method, const char *symbol, int options, char *text)
{
	struct output output = { .text = text };

	text[0] = '\0';
	if (setjmp(output.when_full))
		return true;
	return method(symbol, options, append, &output) && text[0];
}

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

/* The length of the operator's name that starts the text, such as "operator<<", or 0. */
static size_t operator_length(const char *text)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "()",  "[]",	 "<",  ">" };
	const size_t length = strlen("operator");

	if (!text_starts_with(text, "operator"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (text_starts_with(text + length, signs[i]))
			return length + strlen(signs[i]);
	return length + strspn(text + length, "+-*/%^&|~!=,");
}

/* The length of a sign that looks like a bracket but is none, or 0. Comparisons read "(a)<(b)". */
static size_t sign_length(const char *text, char previous)
{
	if (text_starts_with(text, "->") || (previous == ')' && text_starts_with(text, ">=(")))
		return 2;
	if (previous == ')')
		return strspn(text, "<");
	return is_word_character(previous) ? 0 : operator_length(text);
}

/* The end of the bracketed group that starts the text. */
static const char *skip_group(const char *text)
{
	const char *const start = text;
	int angles = 0, rounds = 0;

	do {
		const size_t length = text > start ? sign_length(text, text[-1]) : 0;

		if (length) {
			text += length;
			continue;
		}
		rounds += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
		if (!rounds)
			angles += (*text == '<') - (*text == '>');
		text++;
	} while (*text && (angles > 0 || rounds > 0));
	return text;
}

/*
 * Rust's "<T as Trait>::f" and "m::<impl T>::f" are paths, and stay. So does
 * "(anonymous namespace)", which follows no word.
 */
static bool starts_detail(const char *text, bool follows_name)
{
	if (text_starts_with(text, "::<"))
		return !text_starts_with(text, "::<impl ");
	return follows_name && (*text == '<' || *text == '(' || text_starts_with(text, "[abi:"));
}

void name_shorten(char *name)
{
	bool follows_name = false;
	char *out = name;

	for (const char *in = name; *in;) {
		const size_t length = follows_name ? 0 : operator_length(in);

		if (length) {
			out = (char *)memmove(out, in, length) + length;
			in += length + text_starts_with(in + length, " <");
			follows_name = true;
		} else if (starts_detail(in, follows_name)) {
			in = skip_group(in + strspn(in, ":"));
			if (text_starts_with(in, " const::"))
				in += strlen(" const");
		} else {
			follows_name = is_word_character(*in);
			*out++ = *in++;
		}
	}
	*out = '\0';
}

static bool run_d(const char *symbol, struct demangled *names)
{
	AUTO_FREE char *whole = demangle_d(symbol);

	if (!whole)
		return false;
	snprintf(names->full_name, DEMANGLED_SIZE, "%.*s%s", (int)TEXT_LENGTH_MAX, whole,
		 strlen(whole) > TEXT_LENGTH_MAX ? CUT_MARK : "");
	d_name_shorten(whole);
	snprintf(names->name, DEMANGLED_SIZE, "%.*s", (int)TEXT_LENGTH_MAX, whole);
	return true;
}

static bool demangle_bare(const char *symbol, struct demangled *names)
{
	if (text_starts_with(symbol, "_D"))
		return run_d(symbol, names);
	/* Rust's older symbols are valid in C++ too, so Rust goes first. */
	if (run(rust_demangle_callback, symbol, 0, names->full_name)) {
		memcpy(names->name, names->full_name, strlen(names->full_name) + 1);
		return true;
	}
	return run(cplus_demangle_v3_callback, symbol,
		   DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, names->full_name) &&
	       run(cplus_demangle_v3_callback, symbol, DMGL_NO_RECURSE_LIMIT, names->name);
}

bool is_mangled(const char *symbol)
{
	return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R") ||
	       (text_starts_with(symbol, "_D") && isdigit((unsigned char)symbol[2])) ||
	       text_starts_with(symbol, "_DTi") || strcmp(symbol, "_Dmain") == 0;
}

bool demangle(const char *symbol, struct demangled *names)
{
	char bare[SYMBOL_SIZE_MAX];

	if (!is_mangled(symbol) ||
	    (size_t)snprintf(bare, sizeof(bare), "%s", symbol) >= sizeof(bare))
		return false;

	const bool is_stub = text_ends_with(bare, PLT_SUFFIX);

	if (is_stub)
		bare[strlen(bare) - strlen(PLT_SUFFIX)] = '\0';
	if (!demangle_bare(bare, names))
		return false;
	name_shorten(names->name);
	if (is_stub) {
		memcpy(strchr(names->name, '\0'), PLT_SUFFIX, sizeof(PLT_SUFFIX));
		memcpy(strchr(names->full_name, '\0'), PLT_SUFFIX, sizeof(PLT_SUFFIX));
	}
	return true;
}
