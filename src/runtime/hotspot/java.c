#include "runtime/hotspot/java.h"

#include <string.h>

#include "base/text.h"
#include "runtime/hotspot/hotspot.h"

static bool find_tables(const struct binary *binary, uint64_t bias, struct hotspot_tables *tables)
{
	uint64_t fields, types;

	if (!text_starts_with(text_file_name(binary->path), "libjvm.so") ||
	    !image_find_export(binary->image, "gHotSpotVMStructs", &fields) ||
	    !image_find_export(binary->image, "gHotSpotVMTypes", &types))
		return false;
	*tables = (struct hotspot_tables){ fields + bias, types + bias };
	return true;
}

static bool is_in(const struct binary *binary)
{
	return find_tables(binary, 0, &(struct hotspot_tables){ 0 });
}

static int study(struct runtime_host *host, uint32_t tid, struct error *err)
{
	struct hotspot_tables tables = { 0 };

	if (!host->has_generated_code)
		return -EAGAIN;
	find_tables(host->code->binary, host->bias, &tables);

	const int answer = hotspot_read_flag(tid, tables, "PreserveFramePointer");

	host->setup.has_frameless_jit = answer <= 0;
	if (answer < 0)
		return error_set(
			err, -EOPNOTSUPP,
			"cannot tell whether JVM %u keeps frame pointers (%s), so its stacks have gaps",
			host->pid, strerror(-answer));
	if (!answer)
		return error_set(
			err, -EOPNOTSUPP,
			"JVM %u runs without -XX:+PreserveFramePointer, so its stacks have gaps",
			host->pid);
	return 0;
}

static enum jit_frames jit_frames(const char *file_name)
{
	return text_starts_with(file_name, "libjvm.so") ? JIT_KEEPS_RBP_BY_FLAG
							: JIT_FRAMES_UNKNOWN;
}

const struct runtime hotspot_runtime = { "HotSpot", .jit_frames = jit_frames, .is_in = is_in,
					 .study = study };
