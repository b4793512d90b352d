/* Finds out what this CPU, kernel and user can do, by opening and loading the real things. */
#pragma once

#include "model/diagnosis.h"

/* Fills in the machine's names, and whether it has a PMU and an LBR. */
void trials_describe_machine(struct diagnosis *diagnosis);

/* Adds a check for each feature, and the verdict. Nothing is recorded. */
void trials_run(struct diagnosis *diagnosis);
