/* The formats are those of the Go runtime's symtab.go. */
#include "runtime/go/go_table.h"

#define POINTER_SIZE 8

/* In words: of the table's header, and of the runtime's moduledata, which first points to it. */
#define HEADER_TEXT_FIELD 3
#define MODULE_TEXT_FIELD 22
#define MODULE_FUNCTION_DATA_FIELD(version) ((version) >= 20 ? 40 : 38)

static struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* 0 unless this is the header of a table for x86-64. */
static uint32_t read_version(struct cursor *header)
{
	const uint32_t magic = cursor_u32(header), padding = cursor_u16(header);
	const uint8_t instruction_unit = cursor_u8(header), pointer_size = cursor_u8(header);

	if (padding || instruction_unit != 1 || pointer_size != POINTER_SIZE)
		return 0;
	switch (magic) {
	case 0xfffffffb:
		return 2;
	case 0xfffffffa:
		return 16;
	case 0xfffffff0:
		return 18;
	case 0xfffffff1:
		return 20;
	default:
		return 0;
	}
}

static bool read_header(struct go_table *table, struct cursor whole, uint64_t address)
{
	struct cursor header = whole;
	const uint32_t version = read_version(&header);
	const uint64_t count = cursor_u64(&header);

	*table = (struct go_table){ .function_count = count,
				    .version = version,
				    .word_size = version >= 18 ? 4 : POINTER_SIZE,
				    .address = address };
	if (version >= 16) {
		/* The number of files, and later the start of the code too. */
		cursor_take(&header, version >= 18 ? 2 * sizeof(uint64_t) : sizeof(uint64_t));
		table->names = cursor_from(whole, cursor_u64(&header));
		table->units = cursor_from(whole, cursor_u64(&header));
		table->files = cursor_from(whole, cursor_u64(&header));
		table->steps = cursor_from(whole, cursor_u64(&header));
		table->index = table->records = cursor_from(whole, cursor_u64(&header));
	} else {
		table->names = table->steps = table->records = whole;
		table->index = header;
	}
	return version && count && !table->names.failed && !table->steps.failed &&
	       count <= table->index.left / 2 / table->word_size && count < UINT32_MAX;
}

/* One past the last index gives the end of the last function. */
static uint64_t function_start(const struct go_table *table, uint32_t index)
{
	struct cursor entry = cursor_from(table->index, UINT64_C(2) * index * table->word_size);

	return table->text_start + cursor_uint(&entry, table->word_size);
}

/* A pointer in a structure, or 0. lld leaves it to a relocation alone. */
static uint64_t read_field(struct image *image, uint64_t structure, uint64_t field)
{
	const uint64_t address = structure + field * POINTER_SIZE;
	struct image_section section;
	Elf64_Rela relocation;
	uint64_t pointer = 0;

	image_read(image, address, &pointer, sizeof(pointer));
	if (pointer || !image_section(image, ".rela.dyn", &section))
		return pointer;
	for (size_t i = 0; i < section.size / sizeof(relocation); i++) {
		memcpy(&relocation, section.bytes + i * sizeof(relocation), sizeof(relocation));
		if (relocation.r_offset == address)
			return relocation.r_addend;
	}
	return 0;
}

/* The address of the moduledata, or 0. Since Go 1.26 it has a section of its own. */
static uint64_t find_module(const struct go_table *table, struct image *image)
{
	struct image_section section;

	if (image_section(image, ".go.module", &section))
		return read_field(image, section.address, 0) == table->address ? section.address
									       : 0;
	if (!image_section(image, ".noptrdata", &section))
		return 0;
	for (struct cursor data = cursor_over(section.bytes, section.size); data.left;) {
		const uint64_t address = section.address + (data.at - section.bytes);

		if (cursor_u64(&data) == table->address)
			return address;
	}
	return 0;
}

static bool find_text_start(struct go_table *table, struct image *image)
{
	table->text_start = read_field(image, table->address, HEADER_TEXT_FIELD);
	if (table->text_start)
		return true;

	const uint64_t module = find_module(table, image);

	table->text_start = module ? read_field(image, module, MODULE_TEXT_FIELD) : 0;
	return table->text_start;
}

uint64_t go_table_find_function_data(const struct go_table *table, struct image *image)
{
	const uint64_t module = table->version >= 18 ? find_module(table, image) : 0;

	if (!module || read_field(image, module, MODULE_TEXT_FIELD) != table->text_start)
		return 0;
	return read_field(image, module, MODULE_FUNCTION_DATA_FIELD(table->version));
}

static bool read_section(struct go_table *table, struct image *image, const char *name)
{
	struct image_section section;

	if (!image_section(image, name, &section))
		return false;
	/* An external linker may have merged the table with other data. */
	for (uint64_t at = 0; at < section.size; at += POINTER_SIZE)
		if (read_header(table, cursor_over(section.bytes + at, section.size - at),
				section.address + at))
			return table->version < 18 || find_text_start(table, image);
	return false;
}

bool go_table_init(struct go_table *table, struct image *image)
{
	return image_is_x86_64(image) && (read_section(table, image, ".gopclntab") ||
					  read_section(table, image, ".data.rel.ro.gopclntab") ||
					  (image_has_section(image, ".go.buildinfo") &&
					   read_section(table, image, ".data.rel.ro")));
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct cursor entry =
		cursor_from(table->index, (UINT64_C(2) * index + 1) * table->word_size);
	struct cursor record = cursor_from(table->records, cursor_uint(&entry, table->word_size));
	const uint64_t start = table->text_start + cursor_uint(&record, table->word_size);

	*function = (struct go_function){ .start = start, .end = function_start(table, index + 1) };
	function->name = go_table_name(table, cursor_u32(&record));
	cursor_take(&record, 2 * sizeof(uint32_t)); /* the size of its arguments, and deferreturn */
	function->heights_offset = cursor_u32(&record);
	function->files_offset = cursor_u32(&record);
	function->lines_offset = cursor_u32(&record);
	function->pcdata_count = cursor_u32(&record);
	if (table->version >= 16) {
		function->first_unit_file = cursor_u32(&record);
		if (table->version >= 20)
			cursor_take(&record, sizeof(uint32_t)); /* its first line */
		function->id = cursor_u8(&record);
		function->flags = cursor_u8(&record);
		cursor_take(&record, 1); /* padding */
		function->funcdata_count = cursor_u8(&record);
		function->extras = record;
	}
	return index < table->function_count && !record.failed && *function->name &&
	       start == function_start(table, index) && start <= function->end;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint32_t low = 0, high = table->function_count;

	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (function_start(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_table_function(table, low - 1, function) && address < function->end;
}

struct go_steps go_table_steps(const struct go_table *table, const struct go_function *function,
			       uint32_t offset)
{
	return (struct go_steps){ .end = function->start,
				  .value = -1,
				  .rest = cursor_from(table->steps, offset ? offset : UINT64_MAX),
				  .function_start = function->start,
				  .function_end = function->end };
}

bool go_steps_next(struct go_steps *steps)
{
	const uint32_t zigzag = cursor_uleb(&steps->rest);

	if (!zigzag && steps->end != steps->function_start)
		return false;

	const uint64_t length = cursor_uleb(&steps->rest);

	if (steps->rest.failed || !length || length > steps->function_end - steps->end)
		return false;
	steps->value = (int32_t)((uint32_t)steps->value + (-(zigzag & 1) ^ (zigzag >> 1)));
	steps->start = steps->end;
	steps->end += length;
	return true;
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	struct cursor name = cursor_from(table->names, offset);

	return cursor_string(&name);
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  uint32_t number)
{
	struct cursor entry = cursor_from(
		table->units, ((uint64_t)function->first_unit_file + number) * sizeof(uint32_t));
	struct cursor path = cursor_from(table->files, cursor_u32(&entry));

	return entry.failed ? "" : cursor_string(&path);
}
