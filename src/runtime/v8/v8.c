#include "runtime/v8/v8.h"

#include "base/text.h"

/* Builtins follow the conventions of generated code, and some build no frame. */
static bool is_builtin(const char *symbol)
{
	return text_starts_with(symbol, "Builtins_");
}

const struct runtime v8_runtime = { "V8", .keeps_frame_pointer = is_builtin };
