/* Gives names to the locations of a catalog. */
#pragma once

#include "binary/image_store.h"
#include "model/kernel_part.h"
#include "resolve/context.h"

struct symbolizer;

struct symbolizer_options {
	const char *sysroot; /* may be NULL */
	/* Searched before /usr/lib/debug. It ends in NULL, or is NULL. */
	const char *const *debug_dirs;
	bool use_debuginfod; /* if DEBUGINFOD_URLS is set */
};

/* The store and the options' strings must outlive the symbolizer. */
struct symbolizer *symbolizer_new(struct image_store *images,
				  const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer);

/*
 * Afterwards every location has a naming: at worst "library+0x1a40". One that is below `wanted` is
 * replaced if something better can be found, and none is ever made worse. Each location is tried
 * once for each quality, so that calling this often costs only what is new.
 * NAMED_BY_SYMBOL reads no DWARF and never uses the network.
 */
int symbolizer_name(struct symbolizer *symbolizer, struct catalog *catalog,
		    enum naming_quality wanted, struct error *err);

/*
 * The same for NAMED_BY_DEBUG_INFO, while samples are waiting. It downloads nothing, and from the
 * deadline on it starts to read no binary's DWARF. What it leaves out is tried at the next call.
 */
int symbolizer_name_until(struct symbolizer *symbolizer, struct catalog *catalog, uint64_t deadline,
			  struct error *err);

/* Drops all that it remembers of a catalog, before it is used with another. */
void symbolizer_forget(struct symbolizer *symbolizer);

/* The module for the running kernel's addresses. Its variant identifies this boot. */
uint32_t symbolizer_add_running_kernel(struct symbolizer *symbolizer, struct catalog *catalog);

/*
 * The module for the addresses of the kernel that a perf.data file tells of. `text_start` is where
 * it had its symbol "_text": the file offset of the mapping "[kernel.kallsyms]_text".
 * `id` is empty if perf wrote to a pipe.
 */
uint32_t symbolizer_add_recorded_kernel(struct symbolizer *symbolizer, struct catalog *catalog,
					const struct run *run, const struct build_id *id,
					uint64_t text_start);

/* The build id of that kernel's 64-bit vDSO. It is known only if the same build runs here. */
struct build_id symbolizer_vdso_of(struct symbolizer *symbolizer, const struct module *kernel);

/* Tells where that kernel had a module or a BPF function. False when memory runs out. */
bool symbolizer_note_kernel_part(struct symbolizer *symbolizer, uint32_t kernel_module,
				 const struct kernel_part *part);

/* What the resolver asks of it. Runtimes announce their jitdump files by mapping them. */
struct namer symbolizer_as_namer(struct symbolizer *symbolizer);
