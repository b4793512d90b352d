#include "process/moved_text.h"

#include <gelf.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "binary/image.h"
#include "binary/untrusted_file.h"

#define PAGE_SIZE_MASK UINT64_C(4095)
#define COMPARED_PIECES 16
#define PIECE_SIZE 256

static struct image *open_mapped(uint32_t pid, const struct mapping_event *mapping)
{
	AUTO_CLOSE const int folder = process_folder_open(pid);
	AUTO_CLOSE const int root = process_root_open(folder);
	struct image *image = NULL;
	struct error ignored;
	char link[64];

	snprintf(link, sizeof(link), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);

	int fd = process_link_open(folder, link);

	if (fd < 0 && root >= 0)
		fd = untrusted_open(root, mapping->path);
	return fd >= 0 && image_open(fd, &image, &ignored) == 0 ? image : NULL;
}

/* Compares pieces from all over the code. A probe's breakpoint may have changed one. */
static bool has_same_bytes(uint32_t pid, struct image *image, struct address_range code,
			   uint64_t bias)
{
	const size_t size = MIN(PIECE_SIZE, (code.end - code.start) / COMPARED_PIECES);
	unsigned same = 0;

	for (unsigned i = 0; size && i < COMPARED_PIECES; i++) {
		const uint64_t address = code.start + (code.end - code.start) / COMPARED_PIECES * i;
		uint8_t in_file[PIECE_SIZE], in_process[PIECE_SIZE];
		/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
		const struct iovec from = { (void *)(address + bias), size };

		same += image_read(image, address, in_file, size) == size &&
			process_vm_readv((pid_t)pid, &(struct iovec){ in_process, size }, 1, &from,
					 1, 0) == (ssize_t)size &&
			memcmp(in_file, in_process, size) == 0;
	}
	return same >= COMPARED_PIECES - 1;
}

static bool read_segment(struct image *image, int index, GElf_Phdr *segment)
{
	return gelf_getphdr(image_elf(image), index, segment);
}

/* `bias` is what the file's addresses are moved by in the process. */
static bool fit_to_code(uint32_t pid, struct image *image, uint64_t bias,
			struct mapping_event *mapping)
{
	GElf_Phdr segment;

	for (int i = 0; read_segment(image, i, &segment); i++) {
		const struct address_range code = {
			MAX(segment.p_vaddr + bias, mapping->start) - bias,
			MIN(segment.p_vaddr + segment.p_filesz + bias, mapping->end) - bias
		};

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    code.start + bias >= code.end + bias || !has_same_bytes(pid, image, code, bias))
			continue;
		mapping->start = (code.start + bias) & ~PAGE_SIZE_MASK;
		mapping->file_offset = mapping->start - bias - segment.p_vaddr + segment.p_offset;
		return true;
	}
	return false;
}

bool moved_text_recognise(uint32_t pid, const struct mapping_event *neighbour,
			  struct mapping_event *mapping)
{
	AUTO(image_release) struct image *image = open_mapped(pid, neighbour);
	GElf_Phdr segment;

	/* Two segments may share a page of the file, so the neighbour may be of either. */
	for (int i = 0; image && read_segment(image, i, &segment); i++) {
		const uint64_t bias = neighbour->start - neighbour->file_offset + segment.p_offset -
				      segment.p_vaddr;

		if (segment.p_type != PT_LOAD ||
		    neighbour->file_offset < (segment.p_offset & ~PAGE_SIZE_MASK) ||
		    neighbour->file_offset >= segment.p_offset + segment.p_filesz ||
		    !fit_to_code(pid, image, bias, mapping))
			continue;
		mapping->path = neighbour->path;
		mapping->device = neighbour->device;
		mapping->inode = neighbour->inode;
		return true;
	}
	return false;
}
