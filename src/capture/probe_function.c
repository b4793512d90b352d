#include "capture/probe_function.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>

#include <demangle.h>

#include "base/near_match.h"
#include "base/text.h"
#include "binary/symbol_table.h"
#include "runtime/go/go_table.h"
#include "unwind/function_bounds.h"
#include "unwind/x86/instruction.h"

struct search {
	struct image *image; /* that holds the code */
	const char *name;
	entry_list *entries;
	struct near_match near;
	bool out_of_memory;
};

static void add_entry(struct search *search, uint64_t address)
{
	array_for_each(known, search->entries)
		if (*known == address)
			return;
	search->out_of_memory |= !array_push(search->entries, address);
}

/* A breakpoint inside an instruction would corrupt the target. */
static bool starts_function(const struct function_bounds *bounds, struct image *names,
			    uint64_t address)
{
	const struct address_range *range = function_bounds_find(bounds, address);
	const struct image_symbol *symbols;
	const size_t count = image_symbols(names, &symbols);
	const struct image_symbol *symbol = symbol_before(symbols, count, address);

	return (range && range->start == address) || (symbol && symbol->start == address);
}

/* Which variant a resolver picks depends on the CPU, so this takes all that it refers to. */
static void add_variants(struct search *search, struct image *names, struct address_range resolver)
{
	AUTO(function_bounds_deinit) struct function_bounds bounds = { 0 };
	struct instruction instruction;
	GElf_Ehdr header;
	const bool is_fixed =
		gelf_getehdr(image_elf(search->image), &header) && header.e_type == ET_EXEC;

	search->out_of_memory |= !function_bounds_init(&bounds, search->image);
	for (uint64_t at = resolver.start;
	     at < resolver.end && instruction_decode(search->image, at, &instruction);
	     at = instruction.next) {
		const ZydisDecodedOperand *from = &instruction.operands[1];
		uint64_t address = 0;

		if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_LEA &&
		    from->mem.base == ZYDIS_REGISTER_RIP)
			address = instruction.next + from->mem.disp.value;
		else if (is_fixed && instruction.decoded.mnemonic == ZYDIS_MNEMONIC_MOV &&
			 from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
			address = from->imm.value.u;
		if (address && starts_function(&bounds, names, address))
			add_entry(search, address);
	}
}

/* A part that the compiler has split off is entered from its function, which was counted then. */
static bool is_part(const char *symbol)
{
	return strstr(symbol, ".cold") || strstr(symbol, ".part.") || strstr(symbol, ".resolver") ||
	       strstr(symbol, "@plt");
}

/* A copy that the compiler has made is called in the function's place. */
static bool marks_copy(const char *suffix)
{
	static const char *const marks[] = { ".constprop.", ".isra.", ".lto_priv.", ".llvm.",
					     ".__uniq." };

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (text_starts_with(suffix, marks[i]))
			return true;
	return false;
}

static bool is_named(const char *symbol, const char *name)
{
	if (text_starts_with(symbol, name))
		return !symbol[strlen(name)] ||
		       (marks_copy(symbol + strlen(name)) && !is_part(symbol));

	AUTO_FREE char *demangled =
		*symbol == '_' && !is_part(symbol) ? cplus_demangle(symbol, DMGL_AUTO) : NULL;

	return demangled && strcmp(demangled, name) == 0;
}

static void search_in(struct search *search, struct image *names)
{
	const struct image_symbol *symbols;
	struct address_range code;
	const enum function_kind kind = image_find_function(names, search->name, &code);

	if (kind == FUNCTION_INDIRECT) {
		add_variants(search, names, code);
		return;
	}
	if (kind == FUNCTION_PLAIN)
		add_entry(search, code.start);
	for (size_t i = 0, count = image_symbols(names, &symbols); i < count; i++) {
		if (is_named(symbols[i].name, search->name))
			add_entry(search, symbols[i].start);
		else
			near_match_offer(&search->near, symbols[i].name);
	}
}

/* A stripped Go binary still has these names. */
static void search_go_table(struct search *search)
{
	struct go_function function;
	struct go_table table;

	if (!go_table_init(&table, search->image))
		return;
	for (uint32_t i = 0; i < table.function_count && go_table_function(&table, i, &function);
	     i++) {
		if (strcmp(function.name, search->name) == 0)
			add_entry(search, function.start);
		else
			near_match_offer(&search->near, function.name);
	}
}

struct debug_file probe_debug_file(struct image *image, const char *path)
{
	AUTO_CLOSE const int root = open("/", O_PATH | O_CLOEXEC);

	return debug_file_find(&(struct debug_places){ .roots = &root, .root_count = root >= 0 },
			       path, image_build_id(image), image);
}

int probe_function_find(struct image *image, const char *path, const char *name,
			entry_list *entries, struct error *err)
{
	struct search search = { image, name, entries, { name } };
	AUTO(debug_file_deinit) struct debug_file debug = { 0 };

	search_in(&search, image);
	if (!entries->count)
		search_go_table(&search);
	if (!entries->count)
		debug = probe_debug_file(image, path);
	if (debug.image)
		search_in(&search, debug.image);
	if (search.out_of_memory)
		return error_no_memory(err);
	if (entries->count)
		return 0;
	return error_set(err, -ENOENT, "%s has no function \"%s\"%s", path, name,
			 near_match_hint(&search.near));
}
