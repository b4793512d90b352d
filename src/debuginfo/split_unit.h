/*
 * Split DWARF: a skeleton in the binary, with the lines and addresses, and the rest of its unit in
 * a .dwo file or a .dwp package.
 *
 * libdw joins the two only if it opens the second by itself, which is neither safe nor possible
 * inside a container. So the address ranges of a split unit, which need both, are read here.
 */
#pragma once

#include "debuginfo/debug_file.h"
#include "debuginfo/dwarf_file.h"

/* A zeroed one is ready, once the first three members are set. It holds one unit at a time. */
struct split_unit {
	const struct debug_places *places;
	const char *binary_path;
	const struct dwarf_file *skeleton_file;

	Dwarf_Die root;
	uint64_t id, base_address, addresses_offset, ranges_offset;
	Dwarf_Half version;
	uint8_t offset_size, address_size;

	/* The file that held the last unit, which may hold the next too. */
	struct debug_file source;
	struct dwarf_file file;
	struct cursor package_index; /* empty in a .dwo file */
	struct cursor whole_sections[DWARF_SECTION_COUNT];
};

/* Sets `root` to the skeleton's other half. False if that cannot be found. */
bool split_unit_open(struct split_unit *split, Dwarf_Die *skeleton);
void split_unit_deinit(struct split_unit *split);

/* Appends the ranges of an entry of the open unit. False when memory runs out. */
bool split_unit_ranges(const struct split_unit *split, Dwarf_Die *die, range_list *ranges);
