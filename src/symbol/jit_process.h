/* The generated code of one process: where its files are, and whether to believe them. */
#pragma once

#include "symbol/jit_file.h"

struct jit_process {
	uint32_t pid;
	bool is_live;
	int root;	      /* its root if that could be opened, or else negative */
	int fallback_root;    /* borrowed */
	uid_t users[2];	      /* real and effective */
	uint64_t start_date;  /* nanoseconds since 1970; 0 if unknown */
	uint64_t update_time; /* of the last look at its files */
	struct jit_file map, dump;
};

/* Files are sought under `fallback_root` if the process cannot be seen. NULL means no memory. */
struct jit_process *jit_process_new(uint32_t pid, bool is_live, int fallback_root);
void jit_process_free(struct jit_process *process);

/* False when memory runs out. */
bool jit_process_set_jitdump(struct jit_process *process, const char *path);

/* Reads what its files have gained, and returns whether there was anything. */
bool jit_process_update(struct jit_process *process);

bool jit_process_is_running(const struct jit_process *process);

/* NULL if no file tells of the address. The results last until the next update. */
const struct jit_function *jit_process_find(const struct jit_process *process, uint64_t address,
					    uint64_t time, const char **name);
