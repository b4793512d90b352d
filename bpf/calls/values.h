// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The integers that went into a call and came out of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CALL_ARGUMENTS 6

struct call_values {
	uint64_t arguments[CALL_ARGUMENTS];
	uint64_t result;
	uint32_t argument_count, has_result;
};
