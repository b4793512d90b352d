/* HotSpot. Its compiled methods keep rbp only on request, and the stack does not show if they do.
 */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime hotspot_runtime;
