/* The file is read with pread and never mapped: a mapping of a file that shrinks raises SIGBUS. */
#include "binary/image.h"

#include <gelf.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "binary/elf_note.h"
#include "binary/elf_section.h"
#include "binary/symbol_table.h"
#include "binary/untrusted_file.h"

#define CACHE_BLOCKS 16
#define HASHED_PIECES 64
#define HASHED_PIECE_BYTES 4096
#define CACHE_BLOCK_BYTES 1024
#define NOTES_MAX 4096
#define INTERPRETER_MAX 4096

struct segment {
	uint64_t address, file_offset, file_size;
	bool is_code;
};

struct cached_block {
	uint64_t file_offset;
	size_t size; /* 0 in an empty slot */
	uint8_t bytes[CACHE_BLOCK_BYTES];
};

struct image {
	int fd;
	Elf *elf;
	GElf_Ehdr header;
	uint64_t file_size, stamp;
	uint64_t content_hash, hashed_at; /* without a build id: of the file as of that ctime */
	bool is_rewritten, is_damaged, has_read_symbols;
	struct build_id build_id;
	uint64_t build_id_address, build_id_offset;
	char *interpreter;
	ARRAY(struct segment) segments;
	ARRAY(struct address_range) code_ranges;
	struct symbol_table symbols;
	range_list found_functions;
	struct cached_block *cache;
};

static uint64_t stamp_of(const struct stat *status)
{
	const int64_t facts[] = { status->st_size, status->st_mtim.tv_sec,
				  status->st_mtim.tv_nsec };

	return hash_bytes(facts, sizeof(facts));
}

/* Of all of a small file, and of pieces from all over a large one. */
static uint64_t hash_content(const struct image *image)
{
	const uint64_t stride = MAX(image->file_size / HASHED_PIECES, HASHED_PIECE_BYTES);
	uint64_t hashes[HASHED_PIECES] = { 0 };
	uint8_t piece[HASHED_PIECE_BYTES];

	for (size_t i = 0; i < HASHED_PIECES && i * stride < image->file_size; i++)
		hashes[i] = hash_bytes(piece, read_at(image->fd, piece, sizeof(piece), i * stride));
	return hash_bytes(hashes, sizeof(hashes));
}

/* `address` is that of the notes, or 0 if they are not loaded. */
static void find_build_id(struct image *image, uint64_t file_offset, uint64_t size,
			  uint64_t alignment, uint64_t address)
{
	uint8_t bytes[NOTES_MAX];

	if (image->build_id.size)
		return;

	const size_t got = read_at(image->fd, bytes, MIN(size, sizeof(bytes)), file_offset);
	const size_t found = elf_note_find_build_id(bytes, got, alignment, &image->build_id);

	if (found) {
		image->build_id_offset = file_offset + found;
		image->build_id_address = address ? address + found : 0;
	}
}

/* Go's linker leaves the note out of PT_NOTE, and some debug files keep no true offsets there. */
static void find_build_id_in_sections(struct image *image)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_NOTE)
			find_build_id(image, header.sh_offset, header.sh_size, header.sh_addralign,
				      header.sh_flags & SHF_ALLOC ? header.sh_addr : 0);
}

static bool add_segment(struct image *image, const GElf_Phdr *header)
{
	const struct segment segment = { header->p_vaddr, header->p_offset, header->p_filesz,
					 header->p_flags & PF_X };
	const struct address_range range = { header->p_vaddr, header->p_vaddr + header->p_memsz };

	if (range.end < range.start || header->p_filesz > header->p_memsz ||
	    header->p_offset + header->p_filesz < header->p_offset) {
		image->is_damaged = true;
		return true;
	}
	return array_push(&image->segments, segment) &&
	       (!segment.is_code || array_push(&image->code_ranges, range));
}

static bool read_interpreter(struct image *image, const GElf_Phdr *header)
{
	char path[INTERPRETER_MAX];
	const size_t size =
		read_at(image->fd, path, MIN(header->p_filesz, sizeof(path)), header->p_offset);

	if (image->interpreter || !size)
		return true;
	image->interpreter = strndup(path, size);
	return image->interpreter;
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct address_range *)a)->start,
		       ((const struct address_range *)b)->start);
}

/* False when memory runs out. */
static bool read_program_headers(struct image *image)
{
	GElf_Phdr header;

	for (int i = 0; i < image->header.e_phnum; i++) {
		if (!gelf_getphdr(image->elf, i, &header)) {
			image->is_damaged = true;
			break;
		}
		if (header.p_type == PT_LOAD && !add_segment(image, &header))
			return false;
		if (header.p_type == PT_INTERP && !read_interpreter(image, &header))
			return false;
		if (header.p_type == PT_NOTE)
			find_build_id(image, header.p_offset, header.p_filesz, header.p_align,
				      header.p_vaddr);
	}
	array_sort(&image->code_ranges, compare_ranges);
	return true;
}

int image_open(int fd, struct image **image, struct error *err)
{
	AUTO(image_release) struct image *opened = calloc(1, sizeof(*opened));
	struct stat status;

	if (!opened) {
		close(fd);
		return error_no_memory(err);
	}
	opened->fd = fd;
	if (fstat(fd, &status) != 0)
		return error_system(err, -errno, "cannot read the file");
	opened->file_size = status.st_size;
	opened->stamp = stamp_of(&status);
	elf_version(EV_CURRENT);
	opened->elf = elf_begin(fd, ELF_C_READ, NULL);
	if (elf_kind(opened->elf) != ELF_K_ELF || !gelf_getehdr(opened->elf, &opened->header))
		return error_set(err, -ENOEXEC, "it is not an ELF file, or its header is damaged");
	if (!read_program_headers(opened))
		return error_no_memory(err);
	if (!opened->build_id.size)
		find_build_id_in_sections(opened);
	if (!opened->build_id.size) {
		opened->content_hash = hash_content(opened);
		opened->hashed_at = nanoseconds_of(status.st_ctim);
	}
	*image = take_pointer(opened);
	return 0;
}

int image_open_memory(const void *bytes, size_t size, struct image **image, struct error *err)
{
	AUTO_CLOSE int fd = memfd_create("image", MFD_CLOEXEC);

	if (fd < 0)
		return error_system(err, -errno, "cannot copy a binary");
	if (write(fd, bytes, size) != (ssize_t)size)
		return error_no_memory(err);
	return image_open(take_fd(&fd), image, err);
}

void image_free(struct image *image)
{
	if (!image)
		return;
	symbol_table_deinit(&image->symbols);
	elf_end(image->elf);
	close(image->fd);
	array_deinit(&image->segments);
	array_deinit(&image->code_ranges);
	array_deinit(&image->found_functions);
	free(image->interpreter);
	free(image->cache);
	free(image);
}

Elf *image_elf(const struct image *image)
{
	return image->elf;
}

bool image_is_x86_64(const struct image *image)
{
	return image->header.e_machine == EM_X86_64 &&
	       image->header.e_ident[EI_CLASS] == ELFCLASS64;
}

uint64_t image_entry(const struct image *image)
{
	return image->header.e_entry;
}

int image_fd(const struct image *image)
{
	return image->fd;
}

/* A file that was merely touched, or overwritten with the same build, is as good as it was. */
static bool holds_same_build(const struct image *image, const struct stat *status)
{
	struct build_id now = { 0 };

	read_at(image->fd, now.bytes, image->build_id.size, image->build_id_offset);
	return image->build_id.size && (uint64_t)status->st_size == image->file_size &&
	       build_id_equal(&now, &image->build_id);
}

/* `cp -p` and reproducible builds keep the stamp. ctime always moves, but at an unlink too. */
static bool holds_same_content(struct image *image, const struct stat *status)
{
	const uint64_t changed = nanoseconds_of(status->st_ctim);

	if (image->build_id.size || changed == image->hashed_at)
		return true;
	image->hashed_at = changed;
	return hash_content(image) == image->content_hash;
}

bool image_is_intact(struct image *image)
{
	struct stat status;

	if (!image->is_rewritten)
		image->is_rewritten =
			fstat(image->fd, &status) != 0 ||
			(stamp_of(&status) != image->stamp && !holds_same_build(image, &status)) ||
			!holds_same_content(image, &status);
	return !image->is_rewritten;
}

bool image_is_damaged(const struct image *image)
{
	return image->is_damaged;
}

uint64_t image_stamp(const struct image *image)
{
	return image->stamp ^ image->content_hash;
}

bool image_has_stamp(const struct image *image, uint64_t stamp)
{
	return stamp == image_stamp(image) || stamp == image->stamp;
}

bool image_identify_file(const struct image *image, uint64_t *inode, uint64_t *size)
{
	struct stat status;

	if (fstat(image->fd, &status) != 0)
		return false;
	*inode = status.st_ino;
	*size = status.st_size;
	return true;
}

const struct build_id *image_build_id(const struct image *image)
{
	return &image->build_id;
}

uint64_t image_build_id_address(const struct image *image)
{
	return image->build_id_address;
}

const char *image_interpreter(const struct image *image)
{
	return image->interpreter;
}

bool image_mapping_address(const struct image *image, uint64_t file_offset, uint64_t size,
			   uint64_t *address)
{
	uint64_t best_overlap = 0;

	/* lld and mold pack segments, so that one page of the file may belong to several. */
	array_for_each(segment, &image->segments) {
		const uint64_t start = MAX(file_offset, segment->file_offset);
		const uint64_t end =
			MIN(file_offset + size, segment->file_offset + segment->file_size);

		if (segment->is_code && start < end && end - start > best_overlap) {
			best_overlap = end - start;
			*address = segment->address - segment->file_offset + file_offset;
		}
	}
	return best_overlap;
}

size_t image_code_ranges(const struct image *image, const struct address_range **ranges)
{
	*ranges = image->code_ranges.items;
	return image->code_ranges.count;
}

static size_t read_intact(struct image *image, void *buffer, size_t size, uint64_t file_offset)
{
	const size_t got = read_at(image->fd, buffer, size, file_offset);

	return image_is_intact(image) ? got : 0;
}

/* Copies up to the end of one block. */
static size_t read_cached(struct image *image, void *buffer, size_t size, uint64_t file_offset)
{
	struct cached_block *block = &image->cache[file_offset / CACHE_BLOCK_BYTES % CACHE_BLOCKS];
	const size_t skipped = file_offset % CACHE_BLOCK_BYTES;

	if (!block->size || block->file_offset != file_offset - skipped) {
		block->file_offset = file_offset - skipped;
		block->size =
			read_intact(image, block->bytes, sizeof(block->bytes), block->file_offset);
	}
	size = block->size > skipped ? MIN(size, block->size - skipped) : 0;
	memcpy(buffer, block->bytes + skipped, size);
	return size;
}

static size_t read_file(struct image *image, uint8_t *buffer, size_t size, uint64_t file_offset)
{
	size_t done = 0;

	if (!image->cache && size <= CACHE_BLOCK_BYTES)
		image->cache = calloc(CACHE_BLOCKS, sizeof(*image->cache));
	if (!image->cache || size > CACHE_BLOCK_BYTES)
		return read_intact(image, buffer, size, file_offset);
	for (size_t got = 1; got && done < size; done += got)
		got = read_cached(image, buffer + done, size - done, file_offset + done);
	return done;
}

size_t image_read(struct image *image, uint64_t address, void *buffer, size_t size)
{
	array_for_each(segment, &image->segments) {
		const uint64_t skipped = address - segment->address;

		if (skipped < segment->file_size)
			return read_file(image, buffer, MIN(size, segment->file_size - skipped),
					 segment->file_offset + skipped);
	}
	return 0;
}

bool image_has_section(const struct image *image, const char *name)
{
	GElf_Shdr header;

	return elf_section_find(image->elf, name, &header);
}

bool image_section(struct image *image, const char *name, struct image_section *section)
{
	GElf_Shdr header;
	Elf_Scn *found = elf_section_find(image->elf, name, &header);

	if (!found)
		return false;

	const Elf_Data *data = elf_section_data(found);

	if (!image_is_intact(image))
		return false;
	if (!data) {
		image->is_damaged = true;
		return false;
	}
	*section = (struct image_section){ data->d_buf, data->d_size, header.sh_addr };
	return true;
}

size_t image_symbols(struct image *image, const struct image_symbol **symbols)
{
	if (!image->has_read_symbols) {
		image->has_read_symbols = true;
		if (!symbol_table_init(&image->symbols, image) ||
		    (image->header.e_shoff && !elf_nextscn(image->elf, NULL)))
			image->is_damaged = true;
		if (!image_is_intact(image))
			symbol_table_deinit(&image->symbols);
	}
	*symbols = image->symbols.functions.items;
	return image->symbols.functions.count;
}

size_t image_labels(struct image *image, const struct image_symbol **labels)
{
	image_symbols(image, labels);
	*labels = image->symbols.labels.items;
	return image->symbols.labels.count;
}

range_list *image_found_functions(struct image *image)
{
	return &image->found_functions;
}

enum function_kind image_find_function(struct image *image, const char *name,
				       struct address_range *code)
{
	const enum function_kind kind = symbol_table_search(image, name, code);

	return image_is_intact(image) ? kind : FUNCTION_MISSING;
}

bool image_find_export(struct image *image, const char *name, uint64_t *address)
{
	return symbol_table_search_exports(image, name, address) && image_is_intact(image);
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
