/* Whether a call can have led to the code that the next newer frame is in. */
#pragma once

#include "unwind/code.h"

enum call_fit {
	FIT_EXACT,	 /* the code belongs to the function that was called */
	FIT_TAIL_DIRECT, /* that function ends by jumping to it */
	FIT_TAIL,	 /* that function ends by jumping somewhere, and so may have led there */
	FIT_UNKNOWN,	 /* the call went to a stub, or to code that cannot be read */
	FIT_DOUBTFUL,	 /* it would take a jump that is no known tail call */
	FIT_NONE,
};

/* `target` is an address of `called`. `newer` is one of `newer_code`, inside an instruction. */
enum call_fit call_fit(struct code *called, uint64_t target, struct code *newer_code,
		       uint64_t newer);
