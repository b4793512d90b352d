/* Looks after a capture of timed calls or of memory, and tells what it has left out and cost. */
#pragma once

#include "capture/capture_state.h"

/* Call it now and then. It makes room for more live blocks. */
void calls_tidy(struct capture *capture);

/* Call it once, when the run has ended. */
void calls_settle(struct capture *capture);
