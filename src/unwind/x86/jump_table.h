/* Finds the cases of each switch, in the table that its indirect jump reads. */
#pragma once

#include "unwind/x86/listing.h"

/* Fills in the `cases` of a linked listing. A table in an unknown form is passed over. */
void jump_tables_read(struct listing *listing, struct image *image);
