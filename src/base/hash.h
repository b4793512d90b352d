#pragma once

#include <stddef.h>
#include <stdint.h>

/* XXH3. The value is the same on every machine and in every release, so files may hold it. */
uint64_t hash_bytes(const void *bytes, size_t size);
