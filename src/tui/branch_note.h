/* What the counts of branches say of one instruction, in a few words. */
#pragma once

#include "analysis/branch_findings.h"

#define BRANCH_NOTE_SIZE 256

/* The note is "" if they say nothing, or if the findings were never gathered. */
void branch_note_write(const struct branch_findings *findings, uint32_t module, uint64_t address,
		       char note[BRANCH_NOTE_SIZE]);
