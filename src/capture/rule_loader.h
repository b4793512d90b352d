/* Gives BPF the mappings of each process, and the rules of the binaries that have some built. */
#pragma once

#include "capture/programs.h"
#include "unwind/code.h"

struct loaded_table {
	uint32_t id, page_count;
};

typedef ARRAY(struct loaded_table) table_list;

struct rule_loader {
	int pages_fd, processes_fd, files_fd;
	uint32_t last_table_id, correction_count;
	struct table codes, processes;
	/* A walk may still be reading these, and a freed page is used again at once. */
	table_list retired;
	size_t old_retired_count, newly_retired_pages;
	bool has_warned;
};

void rule_loader_init(struct rule_loader *loader, const struct programs *programs);
void rule_loader_deinit(struct rule_loader *loader);

/* Does nothing if BPF is up to date. After a failure, the process's stacks come as copies. */
void rule_loader_load(struct rule_loader *loader, const struct process *process,
		      bool has_rootless_stacks);
void rule_loader_load_code(struct rule_loader *loader, const struct code *code);

/* Gives BPF the amendments to the tables that it has. */
void rule_loader_update(struct rule_loader *loader, const struct process_table *processes);

bool rule_loader_has_process(const struct rule_loader *loader, uint32_t pid);

void rule_loader_unload(struct rule_loader *loader, uint32_t pid);
void rule_loader_unload_code(struct rule_loader *loader, const struct code *code);

/* Frees what was unloaded before the previous call. */
void rule_loader_tidy(struct rule_loader *loader);
