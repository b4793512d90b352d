/* Code outside the kernel's own text, where a perf.data file says that it lay. */
#pragma once

#include <stdint.h>

/* Its strings are those of a catalog. */
struct kernel_part {
	uint64_t start, end;
	uint32_t owner;	 /* string: as kallsyms spells it, such as "[ext4]" or "[bpf]" */
	uint32_t symbol; /* string: of a BPF function; 0 for a whole module */
};

#define BPF_OWNER "[bpf]"
