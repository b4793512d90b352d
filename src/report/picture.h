/* Writes an SVG flame graph with as many frames as a browser handles with ease. */
#pragma once

#include "output/flame.h"

int picture_write(FILE *stream, const struct flame *flame, struct error *err);
