/* Names addresses in the kernel, its modules and its BPF programs. */
#pragma once

#include "model/run.h"
#include "symbol/kallsyms.h"
#include "symbol/kernel_extents.h"
#include "symbol/query.h"
#include "symbol/recorded_parts.h"

/* A zeroed one is ready, and reads nothing until it is needed. */
struct kernel_names {
	bool is_identified, has_warned;
	bool is_live; /* the samples are being taken now */
	struct build_id build_id;
	uint32_t boot;
	uint64_t text_start;

	uint64_t read_time; /* 0 until `symbols` is read */
	struct kallsyms symbols;
	struct kernel_extents extents;
	recorded_part_list recorded;
};

void kernel_names_deinit(struct kernel_names *names);

uint32_t kernel_names_add_running(struct kernel_names *names, struct catalog *catalog);

/* `text_start` is where that kernel had its symbol "_text". */
uint32_t kernel_names_add_recorded(struct catalog *catalog, const struct build_id *id,
				   uint64_t text_start);

/* The running kernel's build id if the run had its host, release and address, or an empty one. */
struct build_id kernel_names_guess_build(struct kernel_names *names, const struct run *run,
					 uint64_t text_start);

bool kernel_names_is_running_build(struct kernel_names *names, const struct build_id *id);

/* Where a kernel had its symbol "_text", or 0 if that is unknown. */
uint64_t kernel_text_start(const struct module *kernel);

/* Offers the names that it finds. */
void kernel_names_offer(struct kernel_names *names, struct catalog *catalog,
			struct query_batch queries);

/*
 * Where the sampled kernel had each of its own symbols, up to the next, or the section
 * ".entry.text". Empty if unknown.
 */
void kernel_names_locate(struct kernel_names *names, const struct module *kernel,
			 const char *const *symbols, size_t count, struct address_range *ranges);
