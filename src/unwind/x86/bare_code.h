/*
 * Rules for code that has no unwind data, from following its instructions. They tell which
 * functions keep a frame pointer, and in the others where a return address ought to lie.
 */
#pragma once

#include "unwind/rule_rows.h"

/* Adds rows between those that `rows` has, which must be sorted. */
void bare_code_add_rows(struct image *image, struct rule_rows *rows);
