#pragma once

#include "symbol/jit_code.h"
#include "tests/fuzz/fuzzer.h"

/* Every function must be found again, or another that covers the same address. */
static inline void inspect_jit_code(const struct jit_code *code)
{
	array_for_each(function, &code->functions) {
		const uint64_t last = function->end - 1;
		const struct jit_function *found = jit_code_find(code, last, function->time);

		require(found && found->start <= last && last < found->end);
		require(strlen(jit_function_name(code, found)) < code->names.count);
	}
}
