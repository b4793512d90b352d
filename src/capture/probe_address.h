/* Judges an address that is to be probed. A breakpoint inside an instruction or in data does harm.
 */
#pragma once

#include "binary/image.h"

/* Fails, and says why, unless an instruction is known to start there. `path` is the binary's. */
int probe_address_check(struct image *image, const char *path, uint64_t address, struct error *err);

/* The same for what even a named place may be: a label of data, or no safe instruction to probe. */
int probe_entry_check(struct image *image, const char *path, uint64_t address, struct error *err);

/* The instructions of one function that may be probed. */
struct probe_code {
	struct address_range function; /* empty if no function is known */
	uint8_t *lengths; /* for each byte: of the instruction that starts there, or 0 */
	bool is_whole;	  /* no other byte of it is code */
};

/* Reads the function around an address that is known to run. False when memory runs out. */
bool probe_code_read(struct probe_code *code, struct image *image, const char *path,
		     uint64_t address);

static inline void probe_code_deinit(struct probe_code *code)
{
	free(code->lengths);
}
