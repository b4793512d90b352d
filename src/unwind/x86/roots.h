/*
 * Roots of stacks that no unwind data declares. They are known by what their code does, so neither
 * names nor a list of libraries are needed.
 */
#pragma once

#include "binary/image.h"

/*
 * Whether the code at an address is what the maker of a coroutine leaves for it to return to: it
 * builds no frame, and ends the program. No call precedes it.
 */
bool root_ends_coroutine(struct image *image, uint64_t address);

/* Whether a call is a thread's first: it clears rbp before, and ends the thread afterwards. */
bool root_starts_thread(struct image *image, uint64_t call_site, uint64_t return_addr);

/*
 * Names what stripping cannot hide: "_start" at a program's entry point, and the "main" that it
 * passes to the C library. Else NULL. `start` is that of the function around `address`, or 0 if it
 * is unknown.
 */
const char *root_name_start_up(struct image *image, uint64_t address, uint64_t *start);
