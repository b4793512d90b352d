#include "debuginfo/split_unit.h"

#include <dwarf.h>
#include <limits.h>

#define PACKAGE_COLUMNS_MAX 16

static void close_file(struct split_unit *split)
{
	dwarf_file_deinit(&split->file);
	split->package_index = (struct cursor){ 0 };
}

void split_unit_deinit(struct split_unit *split)
{
	close_file(split);
	debug_file_deinit(&split->source);
}

/* The row of a unit in a package's index, counted from 1, or 0. It steps over the hash table. */
static uint32_t find_row(struct cursor *index, uint32_t slot_count, uint64_t id)
{
	struct cursor ids = cursor_slice(index, slot_count * sizeof(uint64_t));
	struct cursor rows = cursor_slice(index, slot_count * sizeof(uint32_t));

	while (rows.left) {
		const uint64_t slot_id = cursor_u64(&ids);
		const uint32_t row = cursor_u32(&rows);

		if (row && slot_id == id)
			return row;
	}
	return 0;
}

static enum dwarf_section section_of_column(uint32_t column, uint16_t index_version)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	case DW_SECT_RNGLISTS:
		return index_version >= 5 ? DWARF_RNGLISTS : DWARF_SECTION_COUNT;
	default:
		return DWARF_SECTION_COUNT;
	}
}

static bool narrow_section(struct split_unit *split, enum dwarf_section section, uint32_t offset,
			   uint32_t size)
{
	if (section == DWARF_SECTION_COUNT || !split->file.sections[section])
		return true;

	struct cursor whole = split->whole_sections[section];

	cursor_take(&whole, offset);

	const void *part = cursor_take(&whole, size);

	if (whole.failed)
		return false;
	split->file.sections[section]->d_buf = (void *)part;
	split->file.sections[section]->d_size = size;
	return true;
}

/* Narrows a package's sections to the parts of one unit, which makes it look like a .dwo file. */
static bool narrow_package(struct split_unit *split)
{
	struct cursor index = split->package_index;
	const uint16_t version = cursor_u32(&index);
	const uint32_t column_count = cursor_u32(&index), row_count = cursor_u32(&index);
	const uint32_t slot_count = cursor_u32(&index);
	const uint32_t row = find_row(&index, slot_count, split->id);
	const uint64_t row_size = column_count * sizeof(uint32_t);

	if (!row || row > row_count || column_count > PACKAGE_COLUMNS_MAX)
		return false;

	struct cursor columns = cursor_slice(&index, row_size);
	struct cursor offsets = cursor_slice(&index, row_count * row_size);
	struct cursor sizes = cursor_slice(&index, row_count * row_size);

	cursor_take(&offsets, (row - 1) * row_size);
	cursor_take(&sizes, (row - 1) * row_size);
	while (columns.left)
		if (!narrow_section(split, section_of_column(cursor_u32(&columns), version),
				    cursor_u32(&offsets), cursor_u32(&sizes)))
			return false;
	return !index.failed && dwarf_file_restart(&split->file);
}

static bool find_root(struct split_unit *split)
{
	Dwarf_CU *unit = NULL;
	uint64_t id;
	uint8_t type;

	if (!split->file.dwarf || (split->package_index.left && !narrow_package(split)))
		return false;
	while (dwarf_get_units(split->file.dwarf, unit, &unit, NULL, &type, &split->root, NULL) ==
	       0)
		if (type == DW_UT_split_compile &&
		    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
		    id == split->id)
			return true;
	return false;
}

static bool accept_file(void *context, struct image *image)
{
	struct split_unit *split = context;
	struct image_section index;

	if (!dwarf_file_init(&split->file, image))
		return false;
	if (image_section(image, ".debug_cu_index", &index))
		split->package_index = cursor_over(index.bytes, index.size);
	for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
		split->whole_sections[i] = dwarf_file_cursor(&split->file, i, 0);
	if (find_root(split))
		return true;
	close_file(split);
	return false;
}

static bool find_file(struct split_unit *split, const char *folder, const char *link)
{
	split_unit_deinit(split);
	split->source = debug_file_find_split(split->places, split->binary_path, folder, link,
					      accept_file, split);
	return split->source.image;
}

/* An attribute's bytes. libdw would interpret them, and fail for want of the other half. */
static struct cursor raw_value(const struct dwarf_file *file, const Dwarf_Attribute *attribute)
{
	const uint8_t *info = file->sections[DWARF_INFO]->d_buf;

	return dwarf_file_cursor(file, DWARF_INFO, attribute->valp - info);
}

/* DWARF 5 took over the attributes of GNU's extension under new numbers. */
static Dwarf_Attribute *either_attribute(Dwarf_Die *die, unsigned standard, unsigned gnu,
					 Dwarf_Attribute *attribute)
{
	return dwarf_attr(die, standard, attribute) ? attribute : dwarf_attr(die, gnu, attribute);
}

static uint64_t skeleton_offset(const struct split_unit *split, const Dwarf_Attribute *attribute)
{
	if (!attribute)
		return 0;

	struct cursor value = raw_value(split->skeleton_file, attribute);

	return cursor_uint(&value, split->offset_size);
}

bool split_unit_open(struct split_unit *split, Dwarf_Die *skeleton)
{
	Dwarf_Attribute attribute;
	const char *folder = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
	const char *link = dwarf_formstring(
		either_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute));
	char package[PATH_MAX];

	if (dwarf_cu_info(skeleton->cu, &split->version, NULL, NULL, NULL, &split->id,
			  &split->address_size, &split->offset_size) != 0)
		return false;
	if (dwarf_lowpc(skeleton, &split->base_address) != 0)
		split->base_address = 0;
	split->addresses_offset =
		skeleton_offset(split, either_attribute(skeleton, DW_AT_addr_base,
							DW_AT_GNU_addr_base, &attribute));
	split->ranges_offset =
		skeleton_offset(split, dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute));
	snprintf(package, sizeof(package), "%s.dwp", split->binary_path);
	return find_root(split) || find_file(split, NULL, package) ||
	       (link && find_file(split, folder, link));
}

static uint64_t address_at(const struct split_unit *split, uint64_t index)
{
	struct cursor entry =
		dwarf_file_cursor(split->skeleton_file, DWARF_ADDR,
				  split->addresses_offset + index * split->address_size);

	return cursor_uint(&entry, split->address_size);
}

/* 0 if the attribute is no address. */
static uint64_t read_address(const struct split_unit *split, const Dwarf_Attribute *attribute)
{
	struct cursor value = raw_value(&split->file, attribute);

	if (attribute->form == DW_FORM_addrx || attribute->form == DW_FORM_GNU_addr_index)
		return address_at(split, cursor_uleb(&value));
	if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
		return address_at(split, cursor_uint(&value, attribute->form - DW_FORM_addrx1 + 1));
	return 0;
}

static bool read_version4_list(const struct split_unit *split, uint64_t offset, range_list *ranges)
{
	struct cursor list = dwarf_file_cursor(split->skeleton_file, DWARF_RANGES,
					       split->ranges_offset + offset);
	const uint64_t base_mark = split->address_size == 4 ? UINT32_MAX : UINT64_MAX;

	for (uint64_t base = split->base_address;;) {
		const uint64_t start = cursor_uint(&list, split->address_size);
		const uint64_t end = cursor_uint(&list, split->address_size);

		if (list.failed || (!start && !end))
			return true;
		if (start == base_mark)
			base = end;
		else if (!array_push(ranges, (struct address_range){ base + start, base + end }))
			return false;
	}
}

/* A split unit has no relocations, so its lists hold no entries with plain addresses. */
static bool read_version5_list(const struct split_unit *split, uint64_t offset, range_list *ranges)
{
	struct cursor list = dwarf_file_cursor(&split->file, DWARF_RNGLISTS, offset);

	for (uint64_t base = split->base_address;;) {
		const uint8_t kind = cursor_u8(&list);
		const uint64_t first = cursor_uleb(&list);
		struct address_range range = { address_at(split, first) };

		if (kind == DW_RLE_base_addressx) {
			base = range.start;
			continue;
		}
		if (kind == DW_RLE_startx_endx)
			range.end = address_at(split, cursor_uleb(&list));
		else if (kind == DW_RLE_startx_length)
			range.end = range.start + cursor_uleb(&list);
		else if (kind == DW_RLE_offset_pair)
			range = (struct address_range){ base + first, base + cursor_uleb(&list) };
		else
			return true;
		if (!list.failed && !array_push(ranges, range))
			return false;
	}
}

static uint64_t list_offset(const struct split_unit *split, const Dwarf_Attribute *attribute)
{
	struct cursor value = raw_value(&split->file, attribute);

	if (attribute->form != DW_FORM_rnglistx)
		return cursor_uint(&value, split->offset_size);

	const uint64_t header_size = split->offset_size == 4 ? 12 : 20;
	struct cursor entry =
		dwarf_file_cursor(&split->file, DWARF_RNGLISTS,
				  header_size + cursor_uleb(&value) * split->offset_size);

	return header_size + cursor_uint(&entry, split->offset_size);
}

bool split_unit_ranges(const struct split_unit *split, Dwarf_Die *die, range_list *ranges)
{
	Dwarf_Attribute low, high, list;
	Dwarf_Word length;

	if (dwarf_attr(die, DW_AT_ranges, &list))
		return split->version >= 5
			       ? read_version5_list(split, list_offset(split, &list), ranges)
			       : read_version4_list(split, list_offset(split, &list), ranges);
	if (!dwarf_attr(die, DW_AT_low_pc, &low) || !dwarf_attr(die, DW_AT_high_pc, &high))
		return true;

	struct address_range range = { read_address(split, &low), read_address(split, &high) };

	if (!range.end && dwarf_formudata(&high, &length) == 0)
		range.end = range.start + length;
	return array_push(ranges, range);
}
