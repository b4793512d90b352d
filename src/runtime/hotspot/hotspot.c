#include "runtime/hotspot/hotspot.h"

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <sys/uio.h>

#define MAX_ROWS 8192
#define MAX_NAME_SIZE 64

/* VMStructEntry and VMTypeEntry. Their pointers are addresses in the JVM. */
struct field_row {
	uint64_t type, name, declaration, is_static, offset, address;
};

struct type_row {
	uint64_t name, superclass;
	int32_t traits[4];
	uint64_t size;
};

/* After the first failure, everything reads as zeros. */
struct memory {
	uint32_t tid;
	int error;
};

static void read_bytes(struct memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct iovec to = { bytes, size }, from = { (void *)address, size };

	memset(bytes, 0, size);
	if (!memory->error && process_vm_readv((pid_t)memory->tid, &to, 1, &from, 1, 0) < 0)
		memory->error = -errno;
}

static uint64_t read_word(struct memory *memory, uint64_t address)
{
	uint64_t word;

	read_bytes(memory, address, &word, sizeof(word));
	return word;
}

static bool holds_text(struct memory *memory, uint64_t address, const char *text)
{
	char found[MAX_NAME_SIZE];

	read_bytes(memory, address, found, sizeof(found));
	return strncmp(found, text, sizeof(found)) == 0;
}

/* Each table ends in a row with no name. Returns the address of the name's pointer, or 0. */
static uint64_t find_name(struct memory *memory, uint64_t first, uint64_t stride, const char *name)
{
	for (uint64_t i = 0, at = first, text; i < MAX_ROWS && (text = read_word(memory, at));
	     i++, at += stride)
		if (holds_text(memory, text, name))
			return at;
	return 0;
}

/* A type's fields are listed together. The result is zeros if there is no such field. */
static struct field_row find_field(struct memory *memory, uint64_t first_of_type, const char *name)
{
	const size_t column = offsetof(struct field_row, name);
	struct field_row row = { 0 };
	const uint64_t found = find_name(memory, first_of_type + column, sizeof(row), name);

	if (found)
		read_bytes(memory, found - column, &row, sizeof(row));
	return row;
}

/* The address of the flag's variable, or 0. `type` is what this release calls a flag. */
static uint64_t find_flag(struct memory *memory, struct hotspot_tables tables, const char *type,
			  const char *name)
{
	const uint64_t type_row =
		find_name(memory, read_word(memory, tables.types), sizeof(struct type_row), type);
	const uint64_t fields =
		find_name(memory, read_word(memory, tables.fields), sizeof(struct field_row), type);

	if (!type_row || !fields)
		return 0;

	const uint64_t stride = read_word(memory, type_row + offsetof(struct type_row, size));
	const uint64_t flags = read_word(memory, find_field(memory, fields, "flags").address);
	const uint64_t name_offset = find_field(memory, fields, "_name").offset;
	const uint64_t value_offset = find_field(memory, fields, "_addr").offset;
	const uint64_t found = find_name(memory, flags + name_offset, stride, name);

	return found ? read_word(memory, found - name_offset + value_offset) : 0;
}

int hotspot_read_flag(uint32_t tid, struct hotspot_tables tables, const char *name)
{
	struct memory memory = { tid };
	const uint64_t address = find_flag(&memory, tables, "JVMFlag", name)
					 ?: find_flag(&memory, tables, "Flag", name);
	uint8_t value;

	if (!address)
		return memory.error ?: -ENOENT;
	read_bytes(&memory, address, &value, sizeof(value));
	return memory.error ?: value != 0;
}
