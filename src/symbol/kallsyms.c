#include "symbol/kallsyms.h"

#include <string.h>

#include "base/sorted.h"
#include "base/text.h"

#define BUFFER_SIZE 8192

struct entry {
	uint64_t address;
	char type;
	const char *name, *owner; /* `owner` is like "[ext4]", or "" */
};

struct line_reader {
	int fd;
	char *at, *end;
	char buffer[BUFFER_SIZE];
};

/* NULL at the end. */
static char *next_line(struct line_reader *reader)
{
	for (;;) {
		const size_t left = reader->at ? reader->end - reader->at : 0;
		char *line = reader->at, *newline = left ? memchr(line, '\n', left) : NULL;

		if (newline) {
			*newline = '\0';
			reader->at = newline + 1;
			return line;
		}
		if (left)
			memmove(reader->buffer, line, left);

		const ssize_t size =
			read(reader->fd, reader->buffer + left, sizeof(reader->buffer) - left);

		if (size <= 0)
			return NULL;
		reader->at = reader->buffer;
		reader->end = reader->buffer + left + size;
	}
}

static bool next_entry(struct line_reader *reader, struct entry *entry)
{
	for (char *line; (line = next_line(reader));) {
		entry->address = strtoull(line, &line, 16);
		if (line[0] != ' ' || !line[1] || line[2] != ' ')
			continue;
		entry->type = line[1];
		entry->name = line + 3;

		char *tab = strchrnul(entry->name, '\t');

		entry->owner = *tab ? tab + 1 : "";
		*tab = '\0';
		return true;
	}
	return false;
}

uint64_t kallsyms_read_text_start(int fd)
{
	struct line_reader reader = { .fd = fd };
	struct entry entry;

	while (next_entry(&reader, &entry))
		if (strcmp(entry.name, "_text") == 0)
			return entry.address;
	return 0;
}

static bool add_string(struct kallsyms *table, const char *text, uint32_t *offset)
{
	const size_t size = strlen(text) + 1;

	if (table->names.count > UINT32_MAX || !array_reserve(&table->names, size))
		return false;
	*offset = table->names.count;
	memcpy(table->names.items + *offset, text, size);
	table->names.count += size;
	return true;
}

/* The linker's marks around sections share their addresses with real functions. */
static bool is_section_mark(const char *name)
{
	return text_ends_with(name, "_text_start") || text_ends_with(name, "_text_end") ||
	       strcmp(name, "_text") == 0 || strcmp(name, "_stext") == 0;
}

static bool add_entry(struct kallsyms *table, const struct entry *entry)
{
	const struct kernel_symbol *last =
		table->symbols.count ? array_last(&table->symbols) : NULL;
	struct kernel_symbol symbol = { entry->address, 0, last ? last->owner : 0 };

	if (entry->name[0] == '_' && !*entry->owner) {
		if (strcmp(entry->name, "_text") == 0)
			table->text.start = entry->address;
		else if (strcmp(entry->name, "_etext") == 0)
			table->text.end = entry->address;
		else if (strcmp(entry->name, "__entry_text_start") == 0)
			table->entry_text.start = entry->address;
		else if (strcmp(entry->name, "__entry_text_end") == 0)
			table->entry_text.end = entry->address;
	}
	/* A __pfx_ symbol names the padding before its function. */
	if (!entry->address || !strchr("tTwW", entry->type) || is_section_mark(entry->name) ||
	    text_starts_with(entry->name, "__pfx_"))
		return true;
	if (!*entry->owner)
		symbol.owner = 0;
	else if (strcmp(entry->owner, kallsyms_string(table, symbol.owner)) != 0 &&
		 !add_string(table, entry->owner, &symbol.owner))
		return false;
	return add_string(table, entry->name, &symbol.name) && array_push(&table->symbols, symbol);
}

/* Aliases stay in the kernel's order, which puts the name that it would print first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->name, b->name);
}

/* The kernel's own symbols come in order, and those of modules after them in any. */
static void sort_symbols(struct kallsyms *table)
{
	struct kernel_symbol *symbols = table->symbols.items;
	const size_t count = table->symbols.count;
	uint64_t lowest_of_rest = UINT64_MAX;
	size_t settled = 1;

	while (settled < count && symbols[settled - 1].start <= symbols[settled].start)
		settled++;
	if (settled >= count)
		return;
	for (size_t i = settled; i < count; i++)
		lowest_of_rest = MIN(lowest_of_rest, symbols[i].start);
	while (settled && symbols[settled - 1].start > lowest_of_rest)
		settled--;
	qsort(symbols + settled, count - settled, sizeof(*symbols), compare_symbols);
}

bool kallsyms_read(struct kallsyms *table, int fd)
{
	struct line_reader reader = { .fd = fd };
	struct entry entry;
	uint32_t empty;

	kallsyms_deinit(table);
	if (!add_string(table, "", &empty))
		return false;
	while (next_entry(&reader, &entry)) {
		if (!add_entry(table, &entry)) {
			kallsyms_deinit(table);
			return false;
		}
	}
	sort_symbols(table);
	return true;
}

void kallsyms_deinit(struct kallsyms *table)
{
	array_deinit(&table->symbols);
	array_deinit(&table->names);
	table->text = table->entry_text = (struct address_range){ 0 };
}

const struct kernel_symbol *kallsyms_before(const struct kallsyms *table, uint64_t address)
{
	const struct kernel_symbol *symbols = table->symbols.items;
	const size_t before = sorted_count_up_to(symbols, table->symbols.count, start, address);

	if (!before)
		return NULL;
	/* The first of its aliases. */
	return &symbols[sorted_count_below(symbols, before, start, symbols[before - 1].start)];
}
