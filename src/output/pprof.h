/* The gzipped format of `go tool pprof`, Parca and Pyroscope. docs/reports.md lists its labels. */
#pragma once

#include <stdio.h>

#include "analysis/view.h"

int pprof_write(FILE *file, const struct view *view, struct error *err);
