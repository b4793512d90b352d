#include "debuginfo/dwarf_file.h"

#include <setjmp.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/text.h"
#include "binary/elf_section.h"

#define COMPRESSED_WITH_ZSTD 2
#define MAPPED_FILE_SIZE_MIN (32 << 20)

static const char *const section_names[DWARF_SECTION_COUNT] = {
	[DWARF_INFO] = "info",	       [DWARF_ABBREV] = "abbrev",
	[DWARF_STR] = "str",	       [DWARF_STR_OFFSETS] = "str_offsets",
	[DWARF_LINE] = "line",	       [DWARF_LINE_STR] = "line_str",
	[DWARF_ADDR] = "addr",	       [DWARF_RANGES] = "ranges",
	[DWARF_RNGLISTS] = "rnglists",
};

static _Thread_local jmp_buf *memory_guard;

bool dwarf_run_guarded(void (*work)(void *context), void *context)
{
	jmp_buf guard;

	memory_guard = &guard;
	if (setjmp(guard)) {
		memory_guard = NULL;
		return false;
	}
	work(context);
	memory_guard = NULL;
	return true;
}

__attribute__((noreturn)) static void on_no_memory(void)
{
	longjmp(*memory_guard, 1);
}

/* DWARF_SECTION_COUNT if it is not one of ours. */
static enum dwarf_section classify(const char *name)
{
	if (!text_starts_with(name, ".debug_") && !text_starts_with(name, ".zdebug_"))
		return DWARF_SECTION_COUNT;

	const char *kind = strchr(name, '_') + 1;
	enum dwarf_section section = 0;

	for (; section < DWARF_SECTION_COUNT; section++) {
		const size_t length = strlen(section_names[section]);

		if (text_starts_with(kind, section_names[section]) &&
		    (!kind[length] || strcmp(kind + length, ".dwo") == 0))
			break;
	}
	return section;
}

/* libelf learned zstd only in 0.189. */
static Elf_Data *unpack_zstd(Elf_Scn *section, size_t size, void **unpacked)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Shdr header;

	if (!data || data->d_size < sizeof(Elf64_Chdr) || !gelf_getshdr(section, &header) ||
	    !size || !(*unpacked = malloc(size)) ||
	    ZSTD_decompress(*unpacked, size, (const char *)data->d_buf + sizeof(Elf64_Chdr),
			    data->d_size - sizeof(Elf64_Chdr)) != size)
		return NULL;
	data->d_buf = *unpacked;
	data->d_size = size;
	header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	return gelf_update_shdr(section, &header) ? data : NULL;
}

static Elf_Data *load_section(Elf_Scn *section, const char *name, void **unpacked)
{
	GElf_Chdr compression;

	if (!elf_section_is_modest(section) ||
	    (text_starts_with(name, ".z") && elf_compress_gnu(section, 0, 0) < 0))
		return NULL;
	if (gelf_getchdr(section, &compression) && compression.ch_type == COMPRESSED_WITH_ZSTD)
		return unpack_zstd(section, compression.ch_size, unpacked);
	return elf_section_data(section);
}

/* Loads the sections that we use. In our copy of the headers the rest lose names and bytes. */
static bool load_sections(struct dwarf_file *file)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header))
			return false;

		const char *name = elf_section_name(file->elf, &header);
		const enum dwarf_section kind = classify(name);

		if (kind < DWARF_SECTION_COUNT && !file->sections[kind] && header.sh_size &&
		    header.sh_type != SHT_NOBITS && !(header.sh_flags & SHF_GROUP)) {
			file->sections[kind] = load_section(section, name, &file->unpacked[kind]);
			if (!file->sections[kind])
				return false;
		} else if (header.sh_type != SHT_STRTAB || strstr(name, "debug")) {
			header.sh_type = SHT_NOBITS;
			header.sh_name = 0;
			if (!gelf_update_shdr(section, &header))
				return false;
		}
	}
	return true;
}

/* libdw hands out strings without looking for their ends. */
static bool ends_in_zero(const Elf_Data *data)
{
	return !data || !((const char *)data->d_buf)[data->d_size - 1];
}

/*
 * Mapping a large file saves reading the many parts that no sample needs. But it raises SIGBUS if
 * the file shrinks, so it is only for files that no other user can change.
 */
static bool is_worth_mapping(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_size >= MAPPED_FILE_SIZE_MIN &&
	       (status.st_uid == 0 || status.st_uid == geteuid()) &&
	       !(status.st_mode & (S_IWGRP | S_IWOTH));
}

bool dwarf_file_init(struct dwarf_file *file, const struct image *image)
{
	const int fd = image_fd(image);

	*file = (struct dwarf_file){ 0 };
	file->elf =
		elf_begin(fd, is_worth_mapping(fd) ? ELF_C_READ_MMAP_PRIVATE : ELF_C_READ, NULL);
	if (elf_kind(file->elf) == ELF_K_ELF && load_sections(file) &&
	    ends_in_zero(file->sections[DWARF_STR]) &&
	    ends_in_zero(file->sections[DWARF_LINE_STR]) && dwarf_file_restart(file))
		return true;
	dwarf_file_deinit(file);
	return false;
}

bool dwarf_file_restart(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	if (file->dwarf && memory_guard)
		dwarf_new_oom_handler(file->dwarf, on_no_memory);
	return file->dwarf;
}

void dwarf_file_deinit(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		free(file->unpacked[i]);
	*file = (struct dwarf_file){ 0 };
}

struct cursor dwarf_file_cursor(const struct dwarf_file *file, enum dwarf_section section,
				uint64_t offset)
{
	const Elf_Data *data = file->sections[section];
	struct cursor cursor = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);

	cursor_take(&cursor, offset);
	return cursor;
}
