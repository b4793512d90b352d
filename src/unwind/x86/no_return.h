/*
 * Which calls never return. What follows one is another block or another function, with a frame of
 * its own, so reading on from the call would give it false rules.
 */
#pragma once

#include "unwind/x86/listing.h"

/* Sets MARK_NEVER_RETURNS and MARK_MAY_NOT_RETURN in a linked listing. `image` may be NULL. */
void no_return_mark_calls(struct listing *listing, struct image *image);
