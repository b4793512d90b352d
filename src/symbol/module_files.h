/* The files that can name the addresses of one ELF module. */
#pragma once

#include "debuginfo/debug_server.h"
#include "runtime/go/go_table.h"
#include "unwind/function_bounds.h"

/* What is costly to find, and so is kept from one batch to the next. A zeroed one is ready. */
struct module_files {
	uint32_t module;
	bool has_searched, has_asked_server, has_bounds, has_warned;
	struct debug_file debug;
	struct image *mini_debug_info;
	struct function_bounds bounds;
};

void module_files_deinit(struct module_files *files);

/* A module's files, made ready for one batch. */
struct open_module {
	struct module_files *files;
	struct catalog *catalog;
	const char *path;
	struct image *binary; /* NULL if it is gone */
	const struct debug_places *places;
	struct debug_server *server; /* NULL if none may be asked */
	uint64_t shift;		     /* from the addresses in its files to those of its locations */
	bool has_go_table;
	struct go_table go_table;
};

/* Looks for its debug files and its Go table. */
void open_module_prepare(struct open_module *module);

/* The file with its DWARF, or NULL. */
struct image *open_module_dwarf(const struct open_module *module, const char **path);

/* The symbol of the function at the address, or NULL. `start` may be known even so, or is 0. */
const char *open_module_function(struct open_module *module, uint64_t address, uint64_t *start);

/* At most one warning is given for a module. */
void open_module_warn(struct open_module *module, const char *path, const char *problem);

/* Warns if any part of its files that has been read is damaged. */
void open_module_check(struct open_module *module);
