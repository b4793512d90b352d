/* Turns the symbols of C++ and Rust into the names that their programmers wrote. */
#pragma once

#include <stdbool.h>

#define DEMANGLED_SIZE 8192

struct demangled {
	char name[DEMANGLED_SIZE];	/* "std::vector::push_back" */
	char full_name[DEMANGLED_SIZE]; /* "std::vector<int>::push_back(int const&)" */
};

/* False if the symbol is not mangled, or is damaged. A name that is too long ends in "...". */
bool demangle(const char *symbol, struct demangled *names);

/* Removes template arguments, parameters and ABI tags from a C++ or Rust name, in place. */
void name_shorten(char *name);
