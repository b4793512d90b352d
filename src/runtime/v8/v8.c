#include "runtime/v8/v8.h"

#include "base/text.h"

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

const struct runtime v8_runtime = { "V8", .jit_frames = jit_frames,
				    .keeps_frame_pointer = is_builtin };
