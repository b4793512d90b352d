#include "runtime/hotspot/java.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "unwind/code.h"

static bool is_generated(const struct mapping *mapping)
{
	return mapping->code->binary->kind == MODULE_JIT;
}

static bool has_generated_code(const struct process *process)
{
	array_for_each(mapping, &process->mappings)
		if (is_generated(mapping))
			return true;
	return false;
}

static bool find_tables(const struct mapping *mapping, struct hotspot_tables *tables)
{
	const struct binary *binary = mapping->code->binary;
	const uint64_t bias = mapping->start - mapping->address;
	uint64_t fields, types;

	if (!binary->image || !text_starts_with(text_file_name(binary->path), "libjvm.so") ||
	    !image_find_export(binary->image, "gHotSpotVMStructs", &fields) ||
	    !image_find_export(binary->image, "gHotSpotVMTypes", &types))
		return false;
	*tables = (struct hotspot_tables){ fields + bias, types + bias };
	return true;
}

static void warn(uint32_t pid, int answer)
{
	if (answer < 0)
		log_notice(
			"cannot tell whether JVM %u keeps frame pointers (%s), so its stacks have gaps",
			pid, strerror(-answer));
	else
		log_notice("JVM %u runs without -XX:+PreserveFramePointer, so its stacks have gaps",
			   pid);
}

/* Its code comes after its library in time, but either may come first in a list of mappings. */
static bool is_ready_to_ask(struct process *process, const struct mapping *mapping)
{
	if (is_generated(mapping))
		return process->unasked_jvm.fields;
	return find_tables(mapping, &process->unasked_jvm) && has_generated_code(process);
}

void java_note_mapping(struct process *process, uint32_t tid, const struct mapping *mapping,
		       bool *has_warned)
{
	if (!is_ready_to_ask(process, mapping))
		return;

	const int answer = hotspot_read_flag(tid, process->unasked_jvm, "PreserveFramePointer");

	process->unasked_jvm = (struct hotspot_tables){ 0 };
	process->has_frameless_jit = answer <= 0;
	if (process->has_frameless_jit && !*has_warned)
		warn(process->pid, answer);
	*has_warned |= process->has_frameless_jit;
}
