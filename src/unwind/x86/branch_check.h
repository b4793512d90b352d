/* Holds the CPU's records of taken branches against the instructions of a binary. */
#pragma once

#include "binary/image.h"
#include "model/branch_count.h"

/* BRANCH_UNKNOWN if no branch is there. `target` is 0 unless the instruction names it. */
enum branch_kind branch_kind_at(struct image *image, uint64_t address, uint64_t *target);

/* Whether the code can run from `start` to a branch at `end` without taking one on the way. */
bool code_runs_straight(struct image *image, uint64_t start, uint64_t end);
