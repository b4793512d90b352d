/* Turns the symbols of C++, Rust and D into the names that their programmers wrote. */
#pragma once

#include <stdbool.h>

#define DEMANGLED_SIZE 8192
/* A demangler's use of the stack grows with the symbol, so longer ones stay as they are. */
#define SYMBOL_SIZE_MAX 4096

struct demangled {
	char name[DEMANGLED_SIZE];	/* "std::vector::push_back" */
	char full_name[DEMANGLED_SIZE]; /* "std::vector<int>::push_back(int const&)" */
};

/* Whether it starts as such a symbol does. */
bool is_mangled(const char *symbol);

/* False if the symbol is not mangled, or is damaged. A name that is too long ends in "...". */
bool demangle(const char *symbol, struct demangled *names);

/* Removes template arguments, parameters and ABI tags from a C++ or Rust name, in place. */
void name_shorten(char *name);
