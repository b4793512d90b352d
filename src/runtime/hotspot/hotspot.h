/* Asks a running HotSpot JVM how it is set up, by the tables that it exports for debuggers. */
#pragma once

#include <stdint.h>

/* Where gHotSpotVMStructs and gHotSpotVMTypes lie in the process. */
struct hotspot_tables {
	uint64_t fields, types;
};

/*
 * The value of a boolean -XX flag, or a negative errno. A flag has its final value by the time that
 * the JVM maps memory for code.
 */
int hotspot_read_flag(uint32_t tid, struct hotspot_tables tables, const char *name);
