#include "debuginfo/mini_debug_info.h"

#include <lzma.h>
#include <sys/mman.h>

#define UNPACKED_SIZE_MAX (UINT64_C(256) << 20)
#define DECODER_MEMORY_MAX (UINT64_C(128) << 20)

static bool unpack(const struct image_section *section, int fd)
{
	AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret state = lzma_stream_decoder(&stream, DECODER_MEMORY_MAX, 0);
	uint8_t piece[64 * 1024];

	stream.next_in = section->bytes;
	stream.avail_in = section->size;
	while (state == LZMA_OK && stream.total_out < UNPACKED_SIZE_MAX) {
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		state = lzma_code(&stream, LZMA_FINISH);

		const ssize_t size = stream.next_out - piece;

		if (write(fd, piece, size) != size)
			return false;
	}
	return state == LZMA_STREAM_END;
}

int mini_debug_info_open(struct image *binary, struct image **image)
{
	struct image_section section;
	struct error err;

	if (!image_section(binary, ".gnu_debugdata", &section))
		return -ENOENT;

	AUTO_CLOSE int fd = memfd_create("symbols", MFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	return unpack(&section, fd) ? image_open(take_fd(&fd), image, &err) : -EBADMSG;
}
