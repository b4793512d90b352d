#include "runtime/v8/v8.h"

#include <string.h>

#include "base/text.h"
#include "bpf/runtime/v8.h"
#include "bpf/runtime/v8_note.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/names.h"
#include "runtime/v8/study.h"

static const uint8_t program[] __attribute__((aligned(8))) = {
#include <v8.bpf.h>
};

/* Builtins follow the conventions of generated code, and some build no frame. */
static bool is_builtin(const char *symbol)
{
	return text_starts_with(symbol, "Builtins_");
}

static enum jit_frames jit_frames(const char *file_name)
{
	static const char *const hosts[] = { "node",  "libnode.so", "libv8",
					     "chrom", "electron",   "deno" };

	for (size_t i = 0; i < COUNT_OF(hosts); i++)
		if (text_starts_with(file_name, hosts[i]))
			return JIT_KEEPS_RBP;
	return JIT_FRAMES_UNKNOWN;
}

static bool is_in(const struct binary *binary)
{
	return v8_is_in(binary->image);
}

static void read_frames(struct runtime_pass *pass)
{
	v8_begin_pass(pass);
	v8_scan_whole_stack(pass);
}

static bool describe(struct runtime_pass *pass)
{
	return v8_describe(pass);
}

/* The runtime's C++, such as the collector or the JSON parser, is work in its own right. */
static bool is_plumbing(const char *library, const char *function)
{
	return is_builtin(function) || strstr(function, "::Execution::") ||
	       text_starts_with(function, "v8::internal::(anonymous namespace)::Invoke") ||
	       (text_starts_with(library, "libnode") && text_starts_with(function, library));
}

/* One pool of threads runs all of V8's jobs. Their names change with the version, but not these. */
static const char *explain_thread(const char *library, const char *function)
{
	static const struct {
		const char *word, *purpose;
	} jobs[] = {
		{ "Compile", "[V8 compiler]" },
		{ "Maglev", "[V8 compiler]" },
		{ "Scavenge", "[V8 collector]" },
		{ "Mark", "[V8 collector]" },
		{ "Sweep", "[V8 collector]" },
		{ "Evacuation", "[V8 collector]" },
		{ "PointersUpdating", "[V8 collector]" },
		{ "Clearing", "[V8 collector]" },
		{ "Unmap", "[V8 collector]" },
	};

	(void)library;
	if (!text_starts_with(function, "v8::internal::") ||
	    !(text_ends_with(function, "::Run") || text_ends_with(function, "::RunInternal")))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(jobs); i++)
		if (strstr(function, jobs[i].word))
			return jobs[i].purpose;
	return NULL;
}

const struct runtime v8_runtime = {
	.name = "V8",
	.command = "node",
	.add_rows = v8_add_builtin_rows,
	.keeps_frame_pointer = is_builtin,
	.jit_frames = jit_frames,
	.is_in = is_in,
	.study = v8_study,
	.new_state = v8_lines_new,
	.free_state = v8_lines_free,
	.is_set_by_binary = true,
	.program = program,
	.program_size = sizeof(program),
	.read_frames = read_frames,
	.describe = describe,
	.add_location = v8_add_location,
	.language = "js",
	.remedies = {
		.unnamed = "run node with --perf-basic-prof, which names regular expressions and WebAssembly too",
		.frameless = "none, if they are few: V8's functions begin and end with no frame",
	},
	.is_plumbing = is_plumbing,
	.explain_thread = explain_thread,
};
