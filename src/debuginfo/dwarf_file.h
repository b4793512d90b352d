/*
 * A file's DWARF, opened so that libdw reads only the sections that tell of code, and never opens
 * another file by itself: it would follow any path that the DWARF names, and block on a FIFO.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"
#include "binary/image.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_SECTION_COUNT
};

/* A zeroed one is closed. */
struct dwarf_file {
	Elf *elf;
	Dwarf *dwarf;
	Elf_Data *sections[DWARF_SECTION_COUNT]; /* NULL where missing */
	void *unpacked[DWARF_SECTION_COUNT];
};

/* False if the DWARF is missing or damaged. The image must outlive the file. */
bool dwarf_file_init(struct dwarf_file *file, const struct image *image);
void dwarf_file_deinit(struct dwarf_file *file);

/* Starts libdw afresh, after a change to what `sections` cover. False if they are damaged. */
bool dwarf_file_restart(struct dwarf_file *file);

/* From an offset to the section's end. It has failed if the offset lies outside. */
struct cursor dwarf_file_cursor(const struct dwarf_file *file, enum dwarf_section section,
				uint64_t offset);

/*
 * libdw ends the process when its memory runs out. Within this call that stops `work` instead, and
 * the result is false. So `work` must keep all that it allocates where the caller can free it.
 */
bool dwarf_run_guarded(void (*work)(void *context), void *context);
