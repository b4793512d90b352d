#include "runtime/python/python.h"

#include <string.h>

#include "base/text.h"
#include "bpf/runtime/python.h"
#include "runtime/python/linking.h"
#include "runtime/python/names.h"
#include "runtime/python/study.h"

static const uint8_t program[] __attribute__((aligned(8))) = {
#include <python.bpf.h>
};

static void read_frames(struct runtime_pass *pass)
{
	python_read_frames(pass);
}

static bool describe(struct runtime_pass *pass)
{
	return python_describe(pass);
}

/* A program that has the interpreter linked in has functions of its own beside it. */
static bool is_plumbing(const char *library, const char *function)
{
	return text_starts_with(library, "python") || text_starts_with(library, "libpython") ||
	       text_starts_with(function + (function[0] == '_'), "Py");
}

/* The GIL is the interpreter's only use of a condition variable: its locks are semaphores. */
static const char *explain_wait(const char *function)
{
	const bool is_wait =
		strstr(function, "pthread_cond_timedwait") || strstr(function, "pthread_cond_wait");

	return is_wait ? "[waiting for the GIL]" : NULL;
}

const struct runtime python_runtime = {
	.name = "Python",
	.is_in = python_is_in,
	.study = python_study,
	.is_set_by_binary = true,
	.program = program,
	.program_size = sizeof(program),
	.read_frames = read_frames,
	.describe = describe,
	.is_linking = python_is_linking,
	.add_location = python_add_location,
	.language = "python",
	.is_plumbing = is_plumbing,
	.explain_wait = explain_wait,
};
