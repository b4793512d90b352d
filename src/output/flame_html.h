/* A flame graph as one web page that needs no network, with every stack in it. */
#pragma once

#include "analysis/findings.h"
#include "output/flame.h"

/* The view should keep sources apart. A diff has no findings. */
int flame_html_write(FILE *file, const struct flame *flame, const struct findings *findings,
		     struct error *err);
