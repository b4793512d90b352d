/*
 * The pass of a runtime that walks itself, over a copy of a stack. The runtime's tables are read
 * from the process as it is now, so frames stay unnamed if it may have freed their code since.
 */
#pragma once

#include "resolve/script_names.h"

/* False if there is no host, or none that walks itself. */
bool copy_pass_begin(struct runtime_pass *pass, const struct runtime_host *host);

/* Takes the notes that are due. The items last until the next pass. */
struct runtime_items copy_pass_end(struct runtime_pass *pass, const struct runtime_host *host,
				   const struct event *event, struct script_names *names);
