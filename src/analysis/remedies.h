/* What a report advises, in the words that fit the profile's runtime. */
#pragma once

#include "model/catalog.h"

/* How to get names for a module's addresses. */
const char *unnamed_remedy(const struct catalog *catalog, uint32_t module);

/* How to get past a mark. */
const char *break_remedy(const struct catalog *catalog, enum break_reason reason);

/* How to get a runtime to record what is inlined at every instruction. */
const char *approximation_remedy(const struct catalog *catalog, uint32_t module);
