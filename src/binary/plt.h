/* The stubs through which an x86-64 binary calls into others. */
#pragma once

#include "binary/image.h"

struct plt_stub {
	uint64_t start, end;
	uint64_t slot;	   /* in the GOT */
	uint32_t symbol;   /* the target's index in .dynsym, or 0 */
	uint64_t resolver; /* of an ifunc in the same binary, or 0 */
};

typedef ARRAY(struct plt_stub) plt_stub_list;

/* False when memory runs out. */
bool plt_find_stubs(struct image *image, plt_stub_list *stubs);
