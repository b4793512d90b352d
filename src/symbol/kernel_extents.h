/* Where the running kernel has its modules and BPF programs, whose ends kallsyms does not give. */
#pragma once

#include "binary/image.h"

struct kernel_extents {
	ARRAY(struct address_range) ranges;
	uint64_t fingerprint; /* changes when anything is loaded or unloaded */
	bool has_programs;    /* listing them takes CAP_SYS_ADMIN */
};

/* Replaces what it held. False when memory runs out. */
bool kernel_extents_read(struct kernel_extents *extents);
void kernel_extents_deinit(struct kernel_extents *extents);

/* The narrowest that holds the address, or NULL. */
const struct address_range *kernel_extents_find(const struct kernel_extents *extents,
						uint64_t address);
