#include "output/optimizer_profile.h"

#include <inttypes.h>

#include "binary/elf_section.h"
#include "binary/symbol_table.h"

/* llvm-profgen counts from the start of the page in which the first code segment begins. */
#define LLVM_PAGE_SIZE 4096
/* What it takes for an address in another binary. */
#define LLVM_ELSEWHERE 1

/* The address that the linker gave the location, or 0 if it lies in another binary. */
static uint64_t address_of(const struct optimizer_profile *profile, uint32_t id)
{
	const struct catalog *catalog = profile->findings->view->catalog;
	const struct location *location = catalog_location(catalog, id);
	uint64_t address = location->address;

	if (!profile->is_binary[location->module])
		return 0;
	if (catalog_module(catalog, location->module)->kind == MODULE_BY_OFFSET &&
	    !image_mapping_address(profile->image, location->address, 1, &address))
		return 0;
	return address;
}

/* BOLT builds no graph of the PLT, and would count a run there as a mismatch. */
struct stubs {
	struct address_range sections[3];
};

static struct stubs find_stubs(const struct image *image)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got" };
	struct stubs stubs = { 0 };
	GElf_Shdr header;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (elf_section_find(image_elf(image), names[i], &header))
			stubs.sections[i] =
				(struct address_range){ header.sh_addr,
							header.sh_addr + header.sh_size };
	return stubs;
}

static bool is_in_stub(const struct stubs *stubs, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(stubs->sections); i++)
		if (address >= stubs->sections[i].start && address < stubs->sections[i].end)
			return true;
	return false;
}

/* By the file's symbols, as BOLT sees it. The recording may have no names. */
static bool is_same_function(struct image *image, uint64_t first, uint64_t second)
{
	const struct image_symbol *symbols;
	const size_t count = image_symbols(image, &symbols);

	return symbol_before(symbols, count, first) == symbol_before(symbols, count, second);
}

void bolt_profile_write(FILE *stream, const struct optimizer_profile *profile)
{
	const struct stubs stubs = find_stubs(profile->image);

	array_for_each(row, &profile->findings->branches) {
		const uint64_t from = address_of(profile, row->from);
		const uint64_t to = address_of(profile, row->to);

		if ((from || to) && row->kind != BRANCH_TRAP)
			fprintf(stream, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "\n", from,
				to, row->sums.count, row->sums.mispredicted);
	}
	array_for_each(trace, &profile->findings->traces) {
		const uint64_t start = address_of(profile, trace->to);
		const uint64_t end = address_of(profile, trace->run_end);
		const bool is_local =
			is_same_function(profile->image, address_of(profile, trace->from), start);

		if (start && end && !is_in_stub(&stubs, start))
			fprintf(stream, "%c %" PRIx64 " %" PRIx64 " %" PRIu64 "\n",
				is_local ? 'F' : 'f', start, end, trace->sums.count);
	}
}

/* A branch from elsewhere is kept, since it is how a function's entries are counted. */
static bool is_for_llvm(const struct optimizer_profile *profile, const struct branch_row *row)
{
	return row->kind != BRANCH_TRAP && address_of(profile, row->to);
}

static void write_llvm_rows(FILE *stream, const struct optimizer_profile *profile,
			    const branch_rows *rows, const char *link)
{
	const struct address_range *code;
	const uint64_t base =
		image_code_ranges(profile->image, &code) ? code->start & -LLVM_PAGE_SIZE : 0;
	size_t count = 0;

	array_for_each(row, rows)
		count += is_for_llvm(profile, row);
	fprintf(stream, "%zu\n", count);
	array_for_each(row, rows)
		if (is_for_llvm(profile, row))
			fprintf(stream, "%" PRIx64 "%s%" PRIx64 ":%" PRIu64 "\n",
				(address_of(profile, row->from) ?: LLVM_ELSEWHERE) - base, link,
				address_of(profile, row->to) - base, row->sums.count);
}

void llvm_profile_write(FILE *stream, const struct optimizer_profile *profile)
{
	write_llvm_rows(stream, profile, &profile->findings->runs, "-");
	write_llvm_rows(stream, profile, &profile->findings->branches, "->");
}
