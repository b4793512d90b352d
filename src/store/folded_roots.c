#include "store/folded_roots.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#define NAME_SIZE 256

enum vote {
	FOR_FUNCTION = -1,
	UNDECIDED,
	FOR_COMM,
};

static bool matches_any(const char *name, const char *const *patterns)
{
	while (*patterns && fnmatch(*patterns, name, 0) != 0)
		patterns++;
	return *patterns;
}

/* Whether it is a function in which threads begin. */
static bool is_root(const char *name)
{
	static const char *const roots[] = { "_start",
					     "__libc_start_*",
					     "clone",
					     "clone3",
					     "__clone*",
					     "start_thread",
					     "thread_start",
					     "runtime.main",
					     "runtime.goexit",
					     "\\[truncated]",
					     NULL };

	return matches_any(name, roots);
}

static bool is_spelled_as_function(const char *name)
{
	static const char *const spellings[] = {
		"?* (*[.:]*)", /* work (app.py:4) */
		"?*.py:*",     "?*.rb:*", "?*.js:*", "?*::?*", "?*`?*",	     "?*()", "<*>*",
		"?*/?*.?*", /* java/lang/Thread.run */
		"java.*.*",    "main.?*", "?*.main", "{main}", "*_\\[[ji]]", "0x*",  NULL
	};

	return matches_any(name, spellings);
}

/* The kernel keeps 15 bytes of a process's name. Tools add "-PID/TID" and the like. */
static bool is_too_long_for_comm(const char *name)
{
	size_t length = strlen(name);

	while (length && strchr("0123456789-/?() ", name[length - 1]))
		length--;
	return length > 15 && fnmatch("kworker/*", name, 0) != 0;
}

/* Takes the next name off the line. The last one loses the count. */
static void take_name(const char **at, const char *end, char name[NAME_SIZE])
{
	const char *stop = memchr(*at, ';', end - *at), *next = stop ? stop + 1 : end;

	if (!stop) {
		for (stop = end; stop > *at && strchr("0123456789. \t", stop[-1]);)
			stop--;
	}
	snprintf(name, NAME_SIZE, "%.*s", (int)(stop - *at), *at);
	*at = next;
}

static enum vote judge_line(const char *at, const char *end)
{
	char first[NAME_SIZE], name[NAME_SIZE];

	/* Past blanks and a byte order mark. */
	while (at < end && strchr(" \t\xef\xbb\xbf", *at))
		at++;
	take_name(&at, end, first);
	if (first[0] == '#' || strcmp(first, "[truncated]") == 0)
		return UNDECIDED;
	if (is_root(first))
		return FOR_FUNCTION;

	const bool is_function = is_spelled_as_function(first);

	while (at < end) {
		take_name(&at, end, name);
		/* In a script, main has callers. */
		if (is_root(name) || (!is_function && strcmp(name, "main") == 0))
			return FOR_COMM;
	}
	return is_function || is_too_long_for_comm(first) || strcmp(first, "main") == 0
		       ? FOR_FUNCTION
		       : UNDECIDED;
}

bool folded_lacks_comms(const char *text, size_t size)
{
	long votes = 0;

	for (size_t start = 0, end = 0; start < size; start = ++end) {
		while (end < size && text[end] != '\n' && text[end] != '\r')
			end++;
		votes += judge_line(text + start, text + end);
	}
	return votes < 0;
}
