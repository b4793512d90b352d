#include "unwind/x86/function_parts.h"

#include <string.h>

#include "unwind/x86/instruction.h"

/* A part that is larger than this is rare, and a function that is larger is dear to read. */
#define MAX_PART_SIZE 512

const char *code_function_name(struct code *code, uint64_t address)
{
	const struct address_range function = code_function(code, address);

	return function.end ? code_symbol_at(code, function.start) : NULL;
}

/* "sort.part.0.cold" and "sort.__part.3" both give the length of "sort". */
static size_t stem_length(const char *symbol)
{
	static const char *const suffixes[] = { ".cold",       ".warm",	    ".part", ".__part",
						".eh",	       ".abi0",	    ".isra", ".constprop",
						".localalias", ".lto_priv", ".llvm" };

	for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
		const size_t length = 1 + strcspn(dot + 1, ".");

		for (size_t i = 0; i < COUNT_OF(suffixes); i++)
			if (strlen(suffixes[i]) == length && memcmp(dot, suffixes[i], length) == 0)
				return dot - symbol;
	}
	return strlen(symbol);
}

bool function_parts_share_name(struct code *code, uint64_t address, uint64_t other)
{
	const char *name = code_function_name(code, address);
	const char *other_name = name ? code_function_name(code, other) : NULL;

	if (!other_name)
		return false;

	const size_t length = stem_length(name);

	return length == stem_length(other_name) && memcmp(name, other_name, length) == 0;
}

/* A whole function seldom branches out of itself with no frame, or runs on past its end. */
static bool looks_like_part(struct code *code, uint64_t address)
{
	const struct address_range part = code_function(code, address);
	struct instruction instruction;

	if (part.end - part.start > MAX_PART_SIZE || code_symbol_at(code, part.start))
		return false;
	for (uint64_t at = part.start;
	     at < part.end && instruction_decode(code->binary->image, at, &instruction);
	     at = instruction.next) {
		if (!instruction_falls_through(&instruction) || instruction_is_call(&instruction))
			continue;
		if (instruction.next >= part.end &&
		    instruction.decoded.mnemonic != ZYDIS_MNEMONIC_NOP)
			return true;
		if (instruction_is_jump(&instruction) &&
		    (instruction.target < part.start || instruction.target >= part.end) &&
		    code_rule(code, at).offset == 8)
			return true;
	}
	return false;
}

bool function_parts_may_be_one(struct code *code, uint64_t address, uint64_t other)
{
	return looks_like_part(code, address) || looks_like_part(code, other);
}
