/* Tells BPF which processes run a runtime, and loads each runtime's program when it is first
 * needed. */
#pragma once

#include "capture/programs.h"
#include "runtime/runtime.h"

struct runtime_loader {
	struct programs *programs;
	struct table processes, files;
	uint32_t tried_rows;
};

void runtime_loader_init(struct runtime_loader *loader, struct programs *programs);
void runtime_loader_deinit(struct runtime_loader *loader);

/* Does in advance the slow part of runtime_loader_load. */
void runtime_loader_load_program(struct runtime_loader *loader, const struct runtime *runtime);

/* After a failure, the process's stacks have marks in place of the runtime's frames. */
void runtime_loader_load(struct runtime_loader *loader, const struct runtime_host *host);

void runtime_loader_unload(struct runtime_loader *loader, uint32_t pid);
void runtime_loader_unload_code(struct runtime_loader *loader, const struct code *code);

/* The runtime that BPF was told of for the process, and what it was told. NULL if there is none. */
const struct runtime *runtime_loader_find(const struct runtime_loader *loader, uint32_t pid,
					  struct loaded_runtime *loaded);
