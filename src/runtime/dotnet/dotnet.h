#pragma once

#include "runtime/runtime.h"

extern const struct runtime dotnet_runtime;
