/* The tables in which a HotSpot JVM describes its own classes and variables to debuggers. */
#pragma once

#include "runtime/runtime.h"

struct vm_tables;

bool vm_tables_are_in(const struct binary *binary);

/* They are filled in by the time that the JVM maps memory for code. Returns a negative errno. */
int vm_tables_read(const struct runtime_host *host, uint32_t tid, struct vm_tables **tables);
void vm_tables_free(struct vm_tables *tables);

#define VM_ABSENT UINT64_MAX

/*
 * For "Class::member", its offset, or its address if it is static. For "Class", its size. For a
 * constant, its value. Releases rename things, so `names` may be several, with spaces between.
 */
uint64_t vm_tables_find(const struct vm_tables *tables, const char *names);

/* Returns how many bytes it has read, or a negative errno. The others are zeros. */
ssize_t vm_read(uint32_t tid, uint64_t address, void *bytes, size_t size);
/* A number of `size` bytes, or 0. */
uint64_t vm_read_number(uint32_t tid, uint64_t address, size_t size);
