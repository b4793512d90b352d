/* The binary that a profile for an optimizer is about, and the proof that it is the one that ran.
 */
#pragma once

#include "analysis/branch_findings.h"
#include "binary/image_store.h"

struct binary_choice {
	struct image *image;
	struct image *opened; /* the same, unless the store owns it */
	bool *is_binary;      /* by module */
};

/* Zero the choice first. With no `path`, it takes the program that has the most branches. */
int binary_choose(struct binary_choice *choice, const struct branch_findings *findings,
		  const char *path, struct image_store *images, struct error *err);
void binary_choice_deinit(struct binary_choice *choice);
