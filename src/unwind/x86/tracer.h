/* One pass along all paths from an op, for function_flow.c. */
#pragma once

#include "unwind/x86/function_flow.h"

enum tracer_mode {
	TRACE_USUAL,
	TRACE_WITHOUT_CASES,
	TRACE_ALL_CALLS_RETURN,
	TRACE_WITHIN_FRAME, /* paths end where rbp is no longer the frame pointer */
};

/* The ops that it reaches are left on trial. */
struct trace tracer_run(struct function_flow *flow, const struct assumption *assumption,
			enum tracer_mode mode);
