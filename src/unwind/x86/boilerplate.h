/* Rules for what toolchains and C libraries add without unwind data, known by its exact shape. */
#pragma once

#include "unwind/rule_rows.h"

/* Looks only inside the gaps, which are in order of address. */
void boilerplate_add_rows(struct image *image, const range_list *gaps, struct rule_rows *rows);
