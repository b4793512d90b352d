/*
 * A kernel's module has a variant of two halves. The lower is that of the address of "_text", which
 * moves at each boot. The upper is a hash of the boot's id, or 0 if that is unknown.
 */
#include "symbol/kernel_names.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "binary/elf_note.h"
#include "binary/image_search.h"
#include "binary/untrusted_file.h"
#include "symbol/finding.h"

#define KALLSYMS_PATH "/proc/kallsyms"

/* How far a symbol outside the kernel's own text is believed to reach, if nothing tells its end. */
#define UNBOUNDED_REACH 4096
#define BLIND_REREAD_INTERVAL (10 * NS_PER_SECOND)

void kernel_names_deinit(struct kernel_names *names)
{
	kallsyms_deinit(&names->symbols);
	kernel_extents_deinit(&names->extents);
	array_deinit(&names->recorded);
}

static size_t read_small_file(const char *path, void *buffer, size_t size)
{
	AUTO_CLOSE const int fd = open(path, O_RDONLY | O_CLOEXEC);

	return read_at(fd, buffer, size, 0);
}

static void identify(struct kernel_names *names)
{
	if (names->is_identified)
		return;

	AUTO_CLOSE const int symbols = open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC);
	uint8_t bytes[4096];
	size_t size = read_small_file("/sys/kernel/notes", bytes, sizeof(bytes));

	elf_note_find_build_id(bytes, size, sizeof(uint32_t), &names->build_id);
	size = read_small_file("/proc/sys/kernel/random/boot_id", bytes, sizeof(bytes));
	names->boot = hash_bytes(bytes, size) | 1;
	names->text_start = kallsyms_read_text_start(symbols);
	names->is_identified = true;
}

static uint32_t add_kernel(struct catalog *catalog, const struct build_id *id, uint64_t boot,
			   uint64_t text_start)
{
	const struct module module = { catalog_add_string(catalog, "[kernel]"), MODULE_KERNEL, *id,
				       boot << 32 | (uint32_t)text_start };

	return catalog_add_module(catalog, &module);
}

uint32_t kernel_names_add_running(struct kernel_names *names, struct catalog *catalog)
{
	identify(names);
	names->is_live = true;
	return add_kernel(catalog, &names->build_id, names->boot, names->text_start);
}

uint32_t kernel_names_add_recorded(struct catalog *catalog, const struct build_id *id,
				   uint64_t text_start)
{
	return add_kernel(catalog, id, 0, text_start);
}

struct build_id kernel_names_guess_build(struct kernel_names *names, const struct run *run,
					 uint64_t text_start)
{
	struct utsname system;

	identify(names);
	if (uname(&system) == 0 && strcmp(run->host, system.nodename) == 0 &&
	    strcmp(run->kernel, system.release) == 0 && text_start == names->text_start)
		return names->build_id;
	return (struct build_id){ 0 };
}

bool kernel_names_is_running_build(struct kernel_names *names, const struct build_id *id)
{
	identify(names);
	return id->size && build_id_equal(id, &names->build_id);
}

uint64_t kernel_text_start(const struct module *kernel)
{
	/* The kernel lies in the highest 2 GB. */
	return (int64_t)(int32_t)kernel->variant;
}

static bool is_in_text(const struct kallsyms *symbols, uint64_t address)
{
	return symbols->text.start <= address && address < symbols->text.end;
}

static bool read_running(struct kernel_names *names)
{
	AUTO_CLOSE const int fd = open(KALLSYMS_PATH, O_RDONLY | O_CLOEXEC);

	names->read_time = clock_now();
	return kallsyms_read(&names->symbols, fd);
}

static bool start_running(struct kernel_names *names)
{
	return kernel_extents_read(&names->extents) && read_running(names);
}

/* Reading kallsyms takes the kernel some 100 ms, so it is done again only for a reason. */
static bool update_running(struct kernel_names *names, struct query_batch queries)
{
	const uint64_t old_fingerprint = names->extents.fingerprint;

	if (!names->read_time)
		return start_running(names);
	if (is_in_text(&names->symbols, queries.items[queries.count - 1].address))
		return true;
	if (!kernel_extents_read(&names->extents))
		return false;

	const bool may_be_stale = !names->extents.has_programs &&
				  clock_now() - names->read_time > BLIND_REREAD_INTERVAL;

	return (names->extents.fingerprint == old_fingerprint && !may_be_stale) ||
	       read_running(names);
}

/* One table of symbols, and how it relates to the kernel that was sampled. */
struct source {
	const struct kallsyms *symbols;
	const struct kernel_extents *extents; /* NULL if unknown */
	uint64_t shift;			      /* from the sampled addresses to the table's */
	bool is_same_boot;
};

static bool reaches(const struct source *source, const struct kernel_symbol *symbol,
		    uint64_t address)
{
	const struct kallsyms *table = source->symbols;

	if (is_in_text(table, address))
		return true;
	if (!source->is_same_boot || !symbol->owner)
		return false;
	if (source->extents) {
		const struct address_range *extent =
			kernel_extents_find(source->extents, symbol->start);

		if (extent)
			return address < extent->end;
	}
	return address - symbol->start < UNBOUNDED_REACH ||
	       (symbol != array_last(&table->symbols) && symbol[1].owner == symbol->owner &&
		strcmp(kallsyms_string(table, symbol->owner), BPF_OWNER) != 0);
}

/* `owner` is a string, or 0 for the kernel's own text. */
static void offer(struct catalog *catalog, const struct query *query, const char *symbol,
		  uint64_t start, uint32_t owner)
{
	const struct finding finding = {
		.quality = NAMED_BY_SYMBOL,
		.module = owner ? catalog_add_module(catalog,
						     &(struct module){ owner, MODULE_KERNEL })
				: query->module,
		.address = query->address,
		.function_start = start,
		.frames = &(struct source_frame){ symbol },
		.frame_count = 1,
	};

	finding_offer(&finding, catalog, query->location);
}

/*
 * The addresses of BPF programs and trampolines are soon used again, so their symbols hold only for
 * a sample that was just taken. A module's hold unless it is known to have lain elsewhere.
 */
static bool was_in_place(const struct kernel_names *names, const struct catalog *catalog,
			 const struct query *query, uint32_t owner, uint64_t start)
{
	const char *name = catalog_string(catalog, owner);

	if (strcmp(name, BPF_OWNER) == 0 || text_starts_with(name, "[__builtin__"))
		return names->is_live && !catalog_naming(catalog, query->location);
	return !recorded_parts_place_elsewhere(&names->recorded, query, owner, start);
}

static void offer_from(const struct kernel_names *names, const struct source *source,
		       struct catalog *catalog, struct query_batch queries)
{
	const struct kallsyms *table = source->symbols;

	array_for_each(query, &queries) {
		const uint64_t address = query->address + source->shift;
		const struct kernel_symbol *symbol = kallsyms_before(table, address);

		if (!symbol || !reaches(source, symbol, address))
			continue;

		const uint64_t start = symbol->start - source->shift;
		const uint32_t owner =
			catalog_add_string(catalog, kallsyms_string(table, symbol->owner));

		if (!owner || was_in_place(names, catalog, query, owner, start))
			offer(catalog, query, kallsyms_string(table, symbol->name), start, owner);
	}
}

static void offer_recorded_functions(const struct kernel_names *names, struct catalog *catalog,
				     struct query_batch queries)
{
	array_for_each(query, &queries) {
		const struct kernel_part *part =
			recorded_parts_find_function(&names->recorded, query);

		if (part)
			offer(catalog, query, catalog_string(catalog, part->symbol), part->start,
			      part->owner);
	}
}

/* perf keeps a copy of kallsyms under the kernel's build id. False when memory runs out. */
static bool read_perf_cache(const struct module *module, struct kallsyms *symbols,
			    struct source *source)
{
	AUTO_CLOSE const int fd = perf_cache_open(&module->build_id, "/kallsyms");
	const bool has_memory = fd < 0 || !kernel_text_start(module) || kallsyms_read(symbols, fd);
	/* Only the lower half of the address is known, and other machines have other upper ones. */
	const uint64_t shift = (int64_t)(int32_t)(symbols->text.start - kernel_text_start(module));

	*source = (struct source){ symbols, NULL, shift, !shift };
	return has_memory;
}

/* False unless the sampled kernel is the running one, at this boot or another. */
static bool relate_to_running(struct kernel_names *names, const struct module *module,
			      struct source *source)
{
	const uint32_t boot = module->variant >> 32;
	const bool knows_text = kernel_text_start(module);
	const uint64_t shift = knows_text ? names->text_start - kernel_text_start(module) : 0;

	*source = (struct source){ &names->symbols, &names->extents, shift,
				   boot ? boot == names->boot : !shift };
	if (boot == names->boot)
		return true;
	return knows_text && kernel_names_is_running_build(names, &module->build_id);
}

void kernel_names_offer(struct kernel_names *names, struct catalog *catalog,
			struct query_batch queries)
{
	const struct module module = *catalog_module(catalog, queries.items[0].module);
	AUTO(kallsyms_deinit) struct kallsyms cached = { 0 };
	struct source source;

	offer_recorded_functions(names, catalog, queries);
	identify(names);

	const bool is_running = relate_to_running(names, &module, &source);

	if (is_running && names->text_start) {
		catalog->out_of_memory |= !update_running(names, queries);
		offer_from(names, &source, catalog, queries);
		return;
	}
	if (is_running && !names->has_warned)
		log_notice(
			"kernel frames have no names, because " KALLSYMS_PATH
			" hides its addresses: run with CAP_SYSLOG, or lower kernel.kptr_restrict and kernel.perf_event_paranoid");
	names->has_warned |= is_running;
	catalog->out_of_memory |= !read_perf_cache(&module, &cached, &source);
	offer_from(names, &source, catalog, queries);
}

static struct address_range locate(const struct source *source, const char *name)
{
	const struct kallsyms *table = source->symbols;
	uint64_t start = 0;

	if (strcmp(name, ".entry.text") == 0)
		return (struct address_range){ table->entry_text.start - source->shift,
					       table->entry_text.end - source->shift };
	array_for_each(symbol, &table->symbols) {
		if (start && symbol->start > start)
			return (struct address_range){ start - source->shift,
						       symbol->start - source->shift };
		if (!symbol->owner && strcmp(kallsyms_string(table, symbol->name), name) == 0)
			start = symbol->start;
	}
	return (struct address_range){ 0 };
}

void kernel_names_locate(struct kernel_names *names, const struct module *kernel,
			 const char *const *symbols, size_t count, struct address_range *ranges)
{
	AUTO(kallsyms_deinit) struct kallsyms cached = { 0 };
	struct source source;

	identify(names);

	const bool is_read = relate_to_running(names, kernel, &source) && names->text_start
				     ? names->read_time || start_running(names)
				     : read_perf_cache(kernel, &cached, &source);

	for (size_t i = 0; i < count; i++)
		ranges[i] = is_read ? locate(&source, symbols[i]) : (struct address_range){ 0 };
}
