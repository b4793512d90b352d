/* V8 13.6's record of the frames that a call in optimized code stands for. */
#pragma once

#include "runtime/v8/positions.h"

void v8_calls_by_state(struct cursor states, uint32_t start, uint32_t inlined_count,
		       struct v8_calls *calls);
