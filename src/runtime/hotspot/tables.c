#include "runtime/hotspot/tables.h"

#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

#include "base/cursor.h"
#include "base/hash.h"
#include "base/scope.h"

#define MAX_TABLE_BYTES (512 << 10)
#define MAX_TEXT_BYTES (32 << 20)
#define MAX_NAME_SIZE 256

/* Each is exported as gHotSpotVM<name>s, and its columns as gHotSpotVM<name>Entry<column>Offset. */
static const struct table_kind {
	const char *name;
	const char *key, *member, *value, *address;
	size_t value_size;
} kinds[] = {
	{ "Struct", "TypeName", "FieldName", "Offset", "Address", sizeof(uint64_t) },
	{ "Type", "TypeName", NULL, "Size", NULL, sizeof(uint64_t) },
	{ "IntConstant", "Name", NULL, "Value", NULL, sizeof(uint32_t) },
};

/* The names are addresses in the JVM. */
struct row {
	uint64_t key, member, value;
};

struct entry {
	uint64_t name_hash, value;
};

struct vm_tables {
	struct table entries;
};

struct reader {
	const struct runtime_host *host;
	uint32_t tid;
	ARRAY(struct row) rows;
	struct address_range texts;
};

ssize_t vm_read(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
	const struct iovec to = { bytes, size }, from = { (void *)address, size };

	memset(bytes, 0, size);

	const ssize_t count = process_vm_readv((pid_t)tid, &to, 1, &from, 1, 0);

	return count < 0 ? -errno : count;
}

uint64_t vm_read_number(uint32_t tid, uint64_t address, size_t size)
{
	uint64_t number = 0;

	vm_read(tid, address, &number, size);
	return number;
}

bool vm_tables_are_in(const struct binary *binary)
{
	uint64_t address;

	return image_find_export(binary->image, "gHotSpotVMStructs", &address);
}

/* The value of an exported variable, or 0. */
static uint64_t read_export(const struct reader *reader, const struct table_kind *kind,
			    const char *infix, const char *column)
{
	char name[MAX_NAME_SIZE];
	uint64_t address;

	snprintf(name, sizeof(name), "gHotSpotVM%s%s%s", kind->name, infix, column);
	if (!image_find_export(reader->host->code->binary->image, name, &address))
		return 0;
	return vm_read_number(reader->tid, address + reader->host->bias, sizeof(uint64_t));
}

static uint64_t read_column(const struct reader *reader, const struct table_kind *kind,
			    const char *column)
{
	char name[MAX_NAME_SIZE];

	if (!column)
		return UINT64_MAX;
	snprintf(name, sizeof(name), "%sOffset", column);
	return read_export(reader, kind, "Entry", name);
}

/* 0 if the row has no such column. */
static uint64_t cell(struct cursor row, uint64_t column, size_t size)
{
	cursor_take(&row, column);
	return cursor_uint(&row, size);
}

static void note_text(struct reader *reader, uint64_t address)
{
	if (!address)
		return;
	reader->texts.start = MIN(reader->texts.start ?: address, address);
	reader->texts.end = MAX(reader->texts.end, address + MAX_NAME_SIZE);
}

static int read_rows(struct reader *reader, const struct table_kind *kind)
{
	const uint64_t first = read_export(reader, kind, "s", "");
	const uint64_t stride = read_export(reader, kind, "Entry", "ArrayStride");
	const uint64_t key = read_column(reader, kind, kind->key),
		       member = read_column(reader, kind, kind->member),
		       value = read_column(reader, kind, kind->value),
		       address = read_column(reader, kind, kind->address);
	AUTO_FREE uint8_t *bytes = malloc(MAX_TABLE_BYTES);
	const ssize_t size = bytes ? vm_read(reader->tid, first, bytes, MAX_TABLE_BYTES) : -ENOMEM;

	if (size < 0)
		return (int)size;
	for (struct cursor rest = cursor_over(bytes, size); stride && !rest.failed;) {
		const struct cursor cells = cursor_slice(&rest, stride);
		const struct row row = { cell(cells, key, sizeof(uint64_t)),
					 cell(cells, member, sizeof(uint64_t)),
					 cell(cells, address, sizeof(uint64_t))
						 ?: cell(cells, value, kind->value_size) };

		if (!row.key)
			return 0;
		if (!array_push(&reader->rows, row))
			return -ENOMEM;
		note_text(reader, row.key);
		note_text(reader, row.member);
	}
	return -EINVAL;
}

/*
 * The names are spread over all of the library's texts, which are read in one piece. That also
 * brings in the pages with the names of stubs, which BPF could not.
 */
static int index_rows(const struct reader *reader, struct table *entries)
{
	const uint64_t start = reader->texts.start, size = reader->texts.end - start;

	if (size > MAX_TEXT_BYTES)
		return -EINVAL;

	AUTO_FREE char *texts = calloc(size + 1, 1);
	const ssize_t result = texts ? vm_read(reader->tid, start, texts, size) : -ENOMEM;

	if (result < 0)
		return (int)result;
	array_for_each(row, &reader->rows) {
		char name[2 * MAX_NAME_SIZE + sizeof("::")];

		if (row->key - start >= size || (row->member && row->member - start >= size))
			return -EINVAL;
		snprintf(name, sizeof(name), "%.*s%s%.*s", MAX_NAME_SIZE, &texts[row->key - start],
			 row->member ? "::" : "", MAX_NAME_SIZE,
			 row->member ? &texts[row->member - start] : "");

		const uint64_t hash = hash_bytes(name, strlen(name));
		struct entry *entry = table_add(entries, &hash, NULL);

		if (!entry)
			return -ENOMEM;
		entry->value = row->value;
	}
	return 0;
}

int vm_tables_read(const struct runtime_host *host, uint32_t tid, struct vm_tables **tables)
{
	struct reader reader = { host, tid };
	struct vm_tables *made = malloc(sizeof(*made));
	int result = made ? 0 : -ENOMEM;

	if (made)
		made->entries = TABLE_OF(struct entry, name_hash);
	for (size_t i = 0; i < COUNT_OF(kinds) && result == 0; i++)
		result = read_rows(&reader, &kinds[i]);
	if (result == 0)
		result = index_rows(&reader, &made->entries);
	array_deinit(&reader.rows);
	if (result == 0)
		*tables = made;
	else
		vm_tables_free(made);
	return result;
}

void vm_tables_free(struct vm_tables *tables)
{
	if (tables)
		table_deinit(&tables->entries);
	free(tables);
}

uint64_t vm_tables_find(const struct vm_tables *tables, const char *names)
{
	for (size_t size; *names; names += size + (names[size] == ' ')) {
		size = strcspn(names, " ");

		const uint64_t hash = hash_bytes(names, size);
		const struct entry *entry = table_find(&tables->entries, &hash);

		if (entry)
			return entry->value;
	}
	return VM_ABSENT;
}
