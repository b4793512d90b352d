/* The functions that an image's .symtab, .dynsym and PLT name. Others use image_symbols. */
#pragma once

#include "binary/image.h"

typedef ARRAY(struct image_symbol) symbol_list;

struct symbol_table {
	symbol_list functions, labels; /* by address */
	ARRAY(char *) made_names;      /* those that the file does not hold as they are */
};

/* False if a part is damaged or memory runs out. The table then holds the rest. */
bool symbol_table_init(struct symbol_table *table, struct image *image);
void symbol_table_deinit(struct symbol_table *table);

/* Looks through the file itself, since the table keeps no aliases. */
enum function_kind symbol_table_search(const struct image *image, const char *name,
				       struct address_range *code);

bool symbol_table_search_exports(const struct image *image, const char *name, uint64_t *address);

/* The last of the sorted symbols that starts at or before the address, or NULL. */
const struct image_symbol *symbol_before(const struct image_symbol *symbols, size_t count,
					 uint64_t address);
