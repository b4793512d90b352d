#include "store/chunk.h"

#include "base/hash.h"

#define CHUNK_MAGIC "\xc4LBc"
#define COMPRESSION_LEVEL 3
#define LARGE_PART 256

/* So that a small file cannot make its reader allocate much. A writer pads to stay within it. */
#define MAX_RATIO 256

/* Searching a bad chunk's own bytes for the next one takes quadratic time if done without end. */
#define MAX_RESCANS 64

struct chunk_header {
	char magic[4];
	uint32_t stored_size;
	uint64_t stored_hash;
	uint32_t content_size;
	uint32_t header_hash; /* of the members above */
};

static uint32_t hash_header(const struct chunk_header *header)
{
	return (uint32_t)hash_bytes(header, offsetof(struct chunk_header, header_hash));
}

void chunk_packer_deinit(struct chunk_packer *packer)
{
	ZSTD_freeCCtx(packer->compressor);
	array_deinit(&packer->chunk);
}

void chunk_begin(struct chunk_packer *packer, size_t content_size)
{
	if (!packer->compressor)
		packer->compressor = ZSTD_createCCtx();
	packer->content_size = content_size;
	packer->chunk.count = 0;
	packer->chunk.failed = !packer->compressor;
	put_bytes(&packer->chunk, &(struct chunk_header){ 0 }, sizeof(struct chunk_header));
	if (packer->chunk.failed)
		return;
	ZSTD_CCtx_reset(packer->compressor, ZSTD_reset_session_only);
	ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
	/* Columns of small numbers are full of chance matches, which cost more than they save. */
	ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_minMatch, 7);
	ZSTD_CCtx_setPledgedSrcSize(packer->compressor, content_size);
}

static void compress(struct chunk_packer *packer, ZSTD_inBuffer in, ZSTD_EndDirective directive)
{
	struct byte_buffer *chunk = &packer->chunk;

	while (byte_buffer_reserve(chunk, ZSTD_compressBound(in.size - in.pos))) {
		ZSTD_outBuffer out = { chunk->items, chunk->capacity, chunk->count };
		const size_t pending =
			ZSTD_compressStream2(packer->compressor, &out, &in, directive);

		chunk->count = out.pos;
		chunk->failed = ZSTD_isError(pending);
		if (in.pos == in.size && (!pending || directive == ZSTD_e_continue))
			return;
	}
}

void chunk_add(struct chunk_packer *packer, const void *bytes, size_t size)
{
	compress(packer, (ZSTD_inBuffer){ bytes, size, 0 },
		 size >= LARGE_PART ? ZSTD_e_flush : ZSTD_e_continue);
}

bool chunk_end(struct chunk_packer *packer)
{
	struct byte_buffer *chunk = &packer->chunk;
	struct chunk_header header = { .content_size = packer->content_size };

	compress(packer, (ZSTD_inBuffer){ "", 0, 0 }, ZSTD_e_end);
	while (!chunk->failed && (chunk->count - sizeof(header)) * MAX_RATIO < packer->content_size)
		put_bytes(chunk, "", 1);
	if (chunk->failed)
		return false;
	memcpy(header.magic, CHUNK_MAGIC, sizeof(header.magic));
	header.stored_size = chunk->count - sizeof(header);
	header.stored_hash = hash_bytes(chunk->items + sizeof(header), header.stored_size);
	header.header_hash = hash_header(&header);
	memcpy(chunk->items, &header, sizeof(header));
	return true;
}

void chunk_scanner_deinit(struct chunk_scanner *scanner)
{
	ZSTD_freeDCtx(scanner->decompressor);
	array_deinit(&scanner->content);
}

static bool read_header(struct cursor bytes, struct chunk_header *header)
{
	if (bytes.left < sizeof(*header) ||
	    memcmp(bytes.at, CHUNK_MAGIC, sizeof(header->magic)) != 0)
		return false;
	memcpy(header, bytes.at, sizeof(*header));
	return header->header_hash == hash_header(header) && header->content_size &&
	       header->content_size <= CHUNK_MAX_SIZE &&
	       header->stored_size <= 2 * CHUNK_MAX_SIZE &&
	       header->content_size <= (uint64_t)header->stored_size * MAX_RATIO;
}

/* Returns 1 if the chunk is sound, 0 if not, or a negative errno. */
static int unpack(struct chunk_scanner *scanner, const struct chunk_header *header,
		  struct cursor bytes, struct error *err)
{
	cursor_take(&bytes, sizeof(*header));

	const void *stored = cursor_take(&bytes, header->stored_size);

	if (!stored || hash_bytes(stored, header->stored_size) != header->stored_hash)
		return 0;
	if (!scanner->decompressor)
		scanner->decompressor = ZSTD_createDCtx();
	scanner->content.count = 0;
	if (!scanner->decompressor || !array_reserve(&scanner->content, header->content_size))
		return error_no_memory(err);

	const size_t frame_size = ZSTD_findFrameCompressedSize(stored, header->stored_size);

	if (ZSTD_isError(frame_size) ||
	    ZSTD_decompressDCtx(scanner->decompressor, scanner->content.items, header->content_size,
				stored, frame_size) != header->content_size)
		return 0;
	scanner->content.count = header->content_size;
	return 1;
}

int chunk_scan(struct chunk_scanner *scanner, struct input *input, struct error *err)
{
	for (bool in_damage = false;; in_damage = true) {
		const struct cursor ahead = input_peek(input, sizeof(struct chunk_header));
		struct chunk_header header;
		size_t step = 1;

		if (!ahead.left || input_starts_with(input, RECORDING_MAGIC))
			return input_check(input, err);
		if (read_header(ahead, &header)) {
			const size_t size = sizeof(header) + header.stored_size;
			const int status = unpack(scanner, &header, input_peek(input, size), err);

			if (status) {
				input_skip(input, size);
				return status;
			}
			if (scanner->rescans++ >= MAX_RESCANS)
				step = size;
		}
		scanner->damaged_stretches += !in_damage;
		input_skip(input, step);
	}
}
