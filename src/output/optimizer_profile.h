/* One binary's branches and runs, as the text that BOLT and llvm-profgen read. */
#pragma once

#include <stdio.h>

#include "analysis/branch_findings.h"
#include "binary/image.h"

struct optimizer_profile {
	const struct branch_findings *findings;
	struct image *image;
	const bool *is_binary; /* by module: one build may have run under several paths */
};

/* For `perf2bolt --pa`. */
void bolt_profile_write(FILE *stream, const struct optimizer_profile *profile);

/* For `llvm-profgen --unsymbolized-profile`. */
void llvm_profile_write(FILE *stream, const struct optimizer_profile *profile);
