#include "binary/symbol_table.h"

#include <string.h>

#include "base/sorted.h"
#include "base/text.h"
#include "binary/elf_section.h"
#include "binary/plt.h"

#define VERSION_IS_HIDDEN 0x8000

/* One of .symtab and .dynsym. It is read through a handle of its own, so that it can be freed. */
struct symbol_section {
	Elf *elf;
	Elf_Data *entries, *versions;
	const char *names;
	size_t count, names_size;
	bool names_last; /* as long as the image */
};

/* Of two names for one address, the one with the higher merit is shown. */
enum merit {
	MERIT_CURRENT = 1 << 0, /* not a version that only old programs use */
	MERIT_EXPORTED = 1 << 1,
	MERIT_SIZED = 1 << 2,
	MERIT_STUB = 1 << 3, /* mold names stubs too, in a way of its own */
};

struct candidate {
	struct image_symbol symbol;
	uint8_t merit, type;
};

typedef ARRAY(struct candidate) candidate_list;

static Elf_Scn *section_of_type(Elf *elf, uint32_t type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type && header->sh_size)
			return section;
	return NULL;
}

static void close_section(struct symbol_section *section)
{
	elf_end(section->elf);
	*section = (struct symbol_section){ 0 };
}

/* A section that is missing or damaged has no entries. False if it is damaged. */
static bool open_section(struct symbol_section *section, const struct image *image, uint32_t type,
			 bool names_last)
{
	Elf *elf = elf_begin(image_fd(image), ELF_C_READ, NULL);
	GElf_Shdr header;
	Elf_Scn *found = section_of_type(elf, type, &header);

	*section = (struct symbol_section){ .elf = elf, .names_last = names_last };
	if (!found)
		return elf;

	const Elf_Data *names =
		elf_section_data(elf_getscn(names_last ? image_elf(image) : elf, header.sh_link));

	section->entries = elf_section_data(found);
	if (!section->entries || !names || ((const char *)names->d_buf)[names->d_size - 1])
		return false;
	section->names = names->d_buf;
	section->names_size = names->d_size;
	section->count = section->entries->d_size / gelf_fsize(elf, ELF_T_SYM, 1, EV_CURRENT);
	if (type == SHT_DYNSYM && (found = section_of_type(elf, SHT_GNU_versym, &header)))
		section->versions = elf_section_data(found);
	return true;
}

/* "" if the entry is damaged. */
static const char *read_entry(const struct symbol_section *section, size_t index, GElf_Sym *entry)
{
	if (index >= section->count || !gelf_getsym(section->entries, (int)index, entry) ||
	    entry->st_name >= section->names_size)
		return "";
	return section->names + entry->st_name;
}

static bool is_untyped_code(Elf *elf, const GElf_Sym *entry)
{
	GElf_Shdr home;

	return GELF_ST_TYPE(entry->st_info) == STT_NOTYPE &&
	       gelf_getshdr(elf_getscn(elf, entry->st_shndx), &home) &&
	       (home.sh_flags & SHF_EXECINSTR) && entry->st_value - home.sh_addr < home.sh_size;
}

/* Assembly often gives its entry points no type, nor does clang the parts that it splits off. */
static bool is_function(Elf *elf, const GElf_Sym *entry)
{
	const int type = GELF_ST_TYPE(entry->st_info);

	if (entry->st_shndx == SHN_UNDEF || entry->st_value + entry->st_size < entry->st_value)
		return false;
	return type == STT_FUNC || type == STT_GNU_IFUNC ||
	       ((GELF_ST_BIND(entry->st_info) != STB_LOCAL || entry->st_size) &&
		is_untyped_code(elf, entry));
}

/* In .symtab the version is part of the name: "old@V1", "current@@V2". */
static bool is_current(const struct symbol_section *section, size_t index, const char *name)
{
	const char *at = strchr(name, '@');
	GElf_Versym version;

	if (section->versions && gelf_getversym(section->versions, (int)index, &version))
		return !(version & VERSION_IS_HIDDEN);
	return !at || at[1] == '@';
}

static bool read_function(const struct symbol_section *section, size_t index,
			  struct candidate *function)
{
	GElf_Sym entry = { 0 };
	const char *name = read_entry(section, index, &entry);

	if (!*name || *name == '@' || !is_function(section->elf, &entry))
		return false;
	*function = (struct candidate){
		.symbol = { entry.st_value, entry.st_value + entry.st_size, name },
		.merit = (is_current(section, index, name) ? MERIT_CURRENT : 0) |
			 (GELF_ST_BIND(entry.st_info) != STB_LOCAL ? MERIT_EXPORTED : 0) |
			 (entry.st_size ? MERIT_SIZED : 0),
		.type = GELF_ST_TYPE(entry.st_info),
	};
	return true;
}

/* The name up to its version, and then the suffix. NULL means no memory. */
static const char *make_name(struct symbol_table *table, const char *name, const char *suffix)
{
	char *made;

	if (!array_reserve(&table->made_names, 1) ||
	    asprintf(&made, "%.*s%s", (int)strcspn(name, "@"), name, suffix) < 0)
		return NULL;
	table->made_names.items[table->made_names.count++] = made;
	return made;
}

/* Leaves out the addresses that the table has already. */
static bool add_functions(struct symbol_table *table, const struct symbol_section *section,
			  candidate_list *candidates)
{
	struct candidate function;

	for (size_t i = 0; i < section->count; i++) {
		if (!read_function(section, i, &function))
			continue;

		const struct image_symbol *known = symbol_before(
			table->functions.items, table->functions.count, function.symbol.start);

		if (known && known->start == function.symbol.start)
			continue;
		if (!section->names_last || strchr(function.symbol.name, '@'))
			function.symbol.name = make_name(table, function.symbol.name, "");
		if (!function.symbol.name || !array_push(candidates, function))
			return false;
	}
	return true;
}

/* By address, and then the best name first: "malloc" before "__libc_malloc". */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->symbol.start != b->symbol.start)
		return COMPARE(a->symbol.start, b->symbol.start);
	if (a->merit != b->merit)
		return COMPARE(b->merit, a->merit);

	const char *name_a = a->symbol.name, *name_b = b->symbol.name;
	int order = COMPARE(strspn(name_a, "_"), strspn(name_b, "_"));

	if (!order)
		order = COMPARE(strlen(name_a), strlen(name_b));
	return order ? order : strcmp(name_a, name_b);
}

static const char *stub_target(const struct plt_stub *stub, const struct symbol_section *dynamic,
			       const candidate_list *ifuncs)
{
	GElf_Sym entry;

	if (stub->symbol)
		return read_entry(dynamic, stub->symbol, &entry);
	array_for_each(ifunc, ifuncs)
		if (ifunc->symbol.start == stub->resolver)
			return ifunc->symbol.name;
	return "";
}

static bool add_stubs(struct symbol_table *table, struct image *image,
		      const struct symbol_section *dynamic, const candidate_list *ifuncs,
		      candidate_list *candidates)
{
	AUTO_ARRAY plt_stub_list stubs = { 0 };

	if (!plt_find_stubs(image, &stubs))
		return false;
	array_for_each(stub, &stubs) {
		const char *target = stub_target(stub, dynamic, ifuncs);

		if (!*target)
			continue;

		const struct candidate named = {
			{ stub->start, stub->end, make_name(table, target, "@plt") }, MERIT_STUB
		};

		if (!named.symbol.name || !array_push(candidates, named))
			return false;
	}
	return true;
}

static bool collect_ifuncs(const candidate_list *candidates, candidate_list *ifuncs)
{
	array_for_each(candidate, candidates)
		if (candidate->type == STT_GNU_IFUNC && !array_push(ifuncs, *candidate))
			return false;
	array_sort(ifuncs, compare_candidates);
	return true;
}

static bool append_function(symbol_list *functions, const struct image_symbol *symbol)
{
	if (functions->count) {
		const struct image_symbol *last = array_last(functions);
		const bool is_inner_label =
			symbol->end == symbol->start && symbol->start < last->end;

		if (is_inner_label || symbol->start == last->start)
			return true;
	}
	return array_push(functions, *symbol);
}

/* Merges the best candidate for each address into the table, where it replaces an older name. */
static bool keep_best(struct symbol_table *table, candidate_list *candidates)
{
	AUTO_ARRAY symbol_list old = table->functions;
	size_t next_old = 0;
	bool has_room = true;

	table->functions = (symbol_list){ 0 };
	array_sort(candidates, compare_candidates);
	array_for_each(candidate, candidates) {
		while (next_old < old.count && old.items[next_old].start < candidate->symbol.start)
			has_room &= append_function(&table->functions, &old.items[next_old++]);
		has_room &= append_function(&table->functions, &candidate->symbol);
	}
	while (next_old < old.count)
		has_room &= append_function(&table->functions, &old.items[next_old++]);
	return has_room;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct image_symbol *a = left, *b = right;

	return a->start != b->start ? COMPARE(a->start, b->start) : strcmp(a->name, b->name);
}

/* Those with a dot or a dollar sign mark loops and the like, or were made by a tool. */
static bool add_labels(struct symbol_table *table, const struct symbol_section *section)
{
	for (size_t i = 0; i < section->count; i++) {
		GElf_Sym entry = { 0 };
		const char *name = read_entry(section, i, &entry);
		const struct image_symbol label = { entry.st_value, entry.st_value, name };

		if (*name && GELF_ST_BIND(entry.st_info) == STB_LOCAL &&
		    is_untyped_code(section->elf, &entry) && !strpbrk(name, ".$") &&
		    !array_push(&table->labels, label))
			return false;
	}
	array_sort(&table->labels, compare_symbols);
	return true;
}

static bool add_full_section(struct symbol_table *table, struct image *image,
			     candidate_list *ifuncs)
{
	AUTO(close_section) struct symbol_section section;
	AUTO_ARRAY candidate_list candidates = { 0 };

	if (!open_section(&section, image, SHT_SYMTAB, true) || !add_labels(table, &section) ||
	    !add_functions(table, &section, &candidates))
		return false;
	close_section(&section);
	return collect_ifuncs(&candidates, ifuncs) && keep_best(table, &candidates);
}

/* Beside a .symtab it adds little, so those few names are copied and its megabytes are freed. */
static bool add_dynamic_section(struct symbol_table *table, struct image *image,
				candidate_list *ifuncs)
{
	AUTO(close_section) struct symbol_section section;
	AUTO_ARRAY candidate_list candidates = { 0 };
	const bool is_sound = open_section(&section, image, SHT_DYNSYM, !table->functions.count);

	if (!add_functions(table, &section, &candidates) || !collect_ifuncs(&candidates, ifuncs) ||
	    !add_stubs(table, image, &section, ifuncs, &candidates))
		return false;
	close_section(&section);
	return keep_best(table, &candidates) && is_sound;
}

bool symbol_table_init(struct symbol_table *table, struct image *image)
{
	AUTO_ARRAY candidate_list ifuncs = { 0 };

	*table = (struct symbol_table){ 0 };

	const bool full_is_sound = add_full_section(table, image, &ifuncs);

	return add_dynamic_section(table, image, &ifuncs) && full_is_sound;
}

void symbol_table_deinit(struct symbol_table *table)
{
	array_for_each(name, &table->made_names)
		free(*name);
	array_deinit(&table->made_names);
	array_deinit(&table->functions);
	array_deinit(&table->labels);
}

static void search_section(const struct image *image, uint32_t type, const char *name,
			   struct candidate *best)
{
	const size_t length = strlen(name);
	AUTO(close_section) struct symbol_section section;
	struct candidate function;

	open_section(&section, image, type, true);
	for (size_t i = 0; i < section.count; i++)
		if (read_function(&section, i, &function) &&
		    text_starts_with(function.symbol.name, name) &&
		    strcspn(function.symbol.name, "@") == length &&
		    (!best->symbol.name || function.merit > best->merit))
			*best = function;
}

enum function_kind symbol_table_search(const struct image *image, const char *name,
				       struct address_range *code)
{
	struct candidate best = { 0 };

	search_section(image, SHT_DYNSYM, name, &best);
	search_section(image, SHT_SYMTAB, name, &best);
	if (!best.symbol.name)
		return FUNCTION_MISSING;
	if (code)
		*code = (struct address_range){ best.symbol.start, best.symbol.end };
	return best.type == STT_GNU_IFUNC ? FUNCTION_INDIRECT : FUNCTION_PLAIN;
}

bool symbol_table_search_exports(const struct image *image, const char *name, uint64_t *address)
{
	AUTO(close_section) struct symbol_section section;
	GElf_Sym entry = { 0 };

	open_section(&section, image, SHT_DYNSYM, true);
	for (size_t i = 0; i < section.count; i++) {
		if (strcmp(read_entry(&section, i, &entry), name) == 0 &&
		    entry.st_shndx != SHN_UNDEF) {
			*address = entry.st_value;
			return true;
		}
	}
	return false;
}

const struct image_symbol *symbol_before(const struct image_symbol *symbols, size_t count,
					 uint64_t address)
{
	const size_t before = sorted_count_up_to(symbols, count, start, address);

	return before ? &symbols[before - 1] : NULL;
}
