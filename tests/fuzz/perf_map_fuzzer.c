#include "symbol/perf_map.h"
#include "tests/fuzz/jit_inspection.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct perf_map_parser parser = { 0 };
	struct jit_code code;

	/* In two parts, as the file of a running program arrives. */
	jit_code_init(&code);

	const size_t used = perf_map_parse(&parser, (const char *)data, size / 2, &code);

	require(used <= size / 2);
	require(perf_map_parse(&parser, (const char *)data + used, size - used, &code) <=
		size - used);
	inspect_jit_code(&code);
	jit_code_deinit(&code);
	return 0;
}
