/* Names the locations of an ELF module from the best of its files. */
#pragma once

#include "symbol/module_files.h"
#include "symbol/query.h"

/*
 * Offers a name for every location. The queries' addresses are the file's own, not offsets.
 * It uses their memory for its work.
 */
void elf_names_offer(struct open_module *module, struct query_batch queries,
		     enum naming_quality wanted);
