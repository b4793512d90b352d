/*
 * Checksums would stop nearly every mutation at the door. So an input that does not start as a
 * recording does is taken for the contents of chunks, each after its size in two bytes.
 */
#include "store/chunk.h"
#include "store/recording_reader.h"
#include "tests/fuzz/fuzzer.h"

static void wrap_in_chunks(struct byte_buffer *file, struct cursor contents)
{
	static struct chunk_packer packer;
	const uint32_t version = RECORDING_VERSION;

	put_bytes(file, RECORDING_MAGIC, strlen(RECORDING_MAGIC));
	put_bytes(file, &version, sizeof(version));
	while (contents.left) {
		const size_t wanted = cursor_u16(&contents);
		const struct cursor content = cursor_slice(&contents, MIN(wanted, contents.left));

		chunk_begin(&packer, content.left);
		chunk_add(&packer, content.at, content.left);
		require(chunk_end(&packer));
		put_bytes(file, packer.chunk.items, packer.chunk.count);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct catalog *catalog = catalog_new();
	struct recording_reader *reader = NULL;
	AUTO_ARRAY struct byte_buffer file = { 0 };
	struct run run = { 0 };
	struct input input;
	struct error err;

	if (size && data[0] == (uint8_t)RECORDING_MAGIC[0])
		put_bytes(&file, data, size);
	else
		wrap_in_chunks(&file, cursor_over(data, size));
	open_bytes(&input, file.items, file.count);
	if (recording_is_ahead(&input) &&
	    recording_reader_open(&input, catalog, &run, &reader, &err) == 0)
		while (recording_reader_read(
			       reader, &(struct sample_sink){ inspect_sample, catalog }, &err) > 0)
			require(run.mode <= MODE_WALL);
	recording_reader_free(reader);
	input_close(&input);
	catalog_free(catalog);
	return 0;
}
