#include "resolve/proven_mappings.h"

#include <string.h>

#include "base/text.h"
#include "bpf/walk/state.h"
#include "unwind/code.h"

/* Only an exec takes away the program, its loader, the vDSO and glibc, which names a loader too. */
static bool is_never_unloaded(const struct binary *binary)
{
	const char *name = text_file_name(binary->path);

	return (binary->image && image_interpreter(binary->image)) || strcmp(name, "[vdso]") == 0 ||
	       text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-musl");
}

/* BPF reads a library's build id from the process before it uses that library's rules. */
static bool was_seen_by_bpf(const struct mapping *mapping, const struct raw_sample *sample)
{
	const struct image *image = mapping->code->binary->image;

	return sample->form == USER_STACK_WALKED &&
	       sample->walked.generation < GENERATION_LEARNED &&
	       mapping->version <= sample->walked.generation && image &&
	       image_build_id_address(image);
}

static bool is_proven(const struct process *process, const struct mapping *mapping,
		      const struct event *event)
{
	const struct binary *binary = mapping->code->binary;

	if (event->time < binary->settled_time)
		return false;
	return event->time >= process->doubted_until || binary->kind == MODULE_JIT ||
	       was_seen_by_bpf(mapping, &event->sample) ||
	       (is_never_unloaded(binary) && !process->may_have_execed);
}

const struct process *proven_mappings_view(struct proven_mappings *proven,
					   struct process_table *table,
					   const struct process *process, const struct event *event)
{
	if (event->time >= MAX(process->doubted_until, process->settled_time))
		return process;

	__auto_type kept = proven->view.mappings;

	kept.count = 0;
	/* Without the memory, a mapping is merely left out. */
	array_for_each(mapping, &process->mappings)
		if (is_proven(process, mapping, event))
			(void)array_push(&kept, *mapping);
	proven->view = *process;
	proven->view.mappings = kept;
	if (kept.count == process->mappings.count)
		return process;
	proven->view.version = ++table->last_version;
	proven->view.lacks_unproven = true;
	return &proven->view;
}

void proven_mappings_deinit(struct proven_mappings *proven)
{
	array_deinit(&proven->view.mappings);
}
