#include "capture/runtime_loader.h"

#include <string.h>

#include <bpf/bpf.h>

#include "base/log.h"
#include "runtime/runtimes.h"

struct process_entry {
	uint32_t pid;
	const struct runtime *runtime;
};

struct file_entry {
	uint32_t binary_id;
	struct runtime_key key;
};

void runtime_loader_init(struct runtime_loader *loader, struct programs *programs)
{
	*loader = (struct runtime_loader){ programs, TABLE_OF(struct process_entry, pid),
					   TABLE_OF(struct file_entry, binary_id) };
}

void runtime_loader_deinit(struct runtime_loader *loader)
{
	table_deinit(&loader->processes);
	table_deinit(&loader->files);
}

void runtime_loader_load_program(struct runtime_loader *loader, const struct runtime *runtime)
{
	const uint32_t row = runtime_row(runtime);
	struct error err;

	if (loader->tried_rows & 1U << row)
		return;
	loader->tried_rows |= 1U << row;
	if (programs_load_runtime(loader->programs, row, runtime->program, runtime->program_size,
				  &err) < 0)
		log_notice("cannot read %s's frames: %s", runtime->name, err.message);
}

static void load_file(struct runtime_loader *loader, const struct binary *binary,
		      struct loaded_runtime loaded)
{
	const struct address_range *ranges;
	bool is_new;
	struct file_entry *entry = table_add(&loader->files, &binary->id, &is_new);

	if (!entry || !is_new || !image_code_ranges(binary->image, &ranges) ||
	    !image_identify_file(binary->image, &entry->key.inode_or_pid, &entry->key.size))
		return;
	loaded.bias = -ranges[0].start;
	bpf_map_update_elem(programs_runtimes_fd(loader->programs), &entry->key, &loaded, BPF_ANY);
}

void runtime_loader_load(struct runtime_loader *loader, const struct runtime_host *host)
{
	if (!host->setup.has_layout && !host->next_study) {
		runtime_loader_unload(loader, host->pid);
		return;
	}

	const struct runtime *runtime = host->runtime;
	struct loaded_runtime loaded = { host->next_study ? NO_PROGRAM_YET : runtime_row(runtime),
					 runtime->step != NULL, host->bias };
	struct process_entry *entry =
		host->pid ? table_add(&loader->processes, &host->pid, NULL) : NULL;

	memcpy(loaded.layout, host->setup.layout, sizeof(loaded.layout));
	if (runtime->is_set_by_binary)
		load_file(loader, host->code->binary, loaded);
	if (entry) {
		entry->runtime = runtime;
		bpf_map_update_elem(programs_runtimes_fd(loader->programs),
				    &(struct runtime_key){ host->pid }, &loaded, BPF_ANY);
	}
	/* Last, so that BPF copies the process's stacks while the program is being verified. */
	runtime_loader_load_program(loader, runtime);
}

void runtime_loader_unload(struct runtime_loader *loader, uint32_t pid)
{
	struct process_entry *entry = table_find(&loader->processes, &pid);

	if (entry) {
		bpf_map_delete_elem(programs_runtimes_fd(loader->programs),
				    &(struct runtime_key){ pid });
		table_remove(&loader->processes, entry);
	}
}

void runtime_loader_unload_code(struct runtime_loader *loader, const struct code *code)
{
	struct file_entry *entry = table_find(&loader->files, &code->binary->id);

	if (entry) {
		bpf_map_delete_elem(programs_runtimes_fd(loader->programs), &entry->key);
		table_remove(&loader->files, entry);
	}
}

const struct runtime *runtime_loader_find(const struct runtime_loader *loader, uint32_t pid,
					  struct loaded_runtime *loaded)
{
	const struct process_entry *entry = table_find(&loader->processes, &pid);

	if (!entry || bpf_map_lookup_elem(programs_runtimes_fd(loader->programs),
					  &(struct runtime_key){ pid }, loaded) < 0)
		return NULL;
	return entry->runtime;
}
