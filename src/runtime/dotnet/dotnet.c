#include "runtime/dotnet/dotnet.h"

#include <string.h>

static enum jit_frames jit_frames(const char *file_name)
{
	return strcmp(file_name, "libcoreclr.so") == 0 ? JIT_KEEPS_RBP : JIT_FRAMES_UNKNOWN;
}

const struct runtime dotnet_runtime = { ".NET", .jit_frames = jit_frames };
