#include "symbol/jitdump.h"
#include "tests/fuzz/jit_inspection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct jitdump_parser parser = { 0 };
	struct jit_code code;

	/* In two parts, as the file of a running program arrives. */
	jit_code_init(&code);

	const uint64_t next = jitdump_parse(&parser, data, size / 2, &code);

	if (next < size)
		jitdump_parse(&parser, data + next, size - next, &code);
	inspect_jit_code(&code);
	jit_code_deinit(&code);
	return 0;
}
