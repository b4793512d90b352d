#include "store/folded_reader.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input;
	struct folded_reader reader = { &input, catalog_new() };
	struct error err;

	open_bytes(&input, data, size);
	while (folded_reader_read(&reader, &(struct sample_sink){ inspect_sample, reader.catalog },
				  &err) > 0)
		continue;
	catalog_free(reader.catalog);
	folded_reader_deinit(&reader);
	input_close(&input);
	return 0;
}
