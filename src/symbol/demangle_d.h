/* The symbols of the D language. Others use demangle. */
#pragma once

/* "std.array.split!(char).split(char[])", which the caller frees. NULL if it cannot be read. */
char *demangle_d(const char *symbol);

/* Leaves "std.array.split", in place. */
void d_name_shorten(char *name);
