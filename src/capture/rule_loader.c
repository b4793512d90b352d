#include "capture/rule_loader.h"

#include <string.h>

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"

#define MAX_RETIRED_PAGES 1024
/* A process with more mappings than this is loaded again only after a pause for each of them. */
#define MANY_MAPPINGS 256
#define PAUSE_PER_MAPPING (20 * NS_PER_US)
#define PAUSE_AFTER_FAILURE NS_PER_SECOND

struct code_entry {
	uint32_t binary_id;
	struct loaded_table table;
	struct file_key file;
	const struct code *code;
	uint32_t correction_count; /* that BPF has */
	uint32_t word_count;	   /* that BPF has */
	uint64_t next_try;	   /* after a failed load */
	size_t amended_count;	   /* changes to the directory that BPF has */
};

struct process_entry {
	uint32_t pid;
	uint32_t version, ready_count, correction_count;
	bool has_rootless_stacks;
	uint64_t next_load;
	struct loaded_table table;
};

void rule_loader_init(struct rule_loader *loader, const struct programs *programs)
{
	*loader = (struct rule_loader){ .pages_fd = programs_table_pages_fd(programs),
					.processes_fd = programs_processes_fd(programs),
					.files_fd = programs_known_files_fd(programs),
					.codes = TABLE_OF(struct code_entry, binary_id),
					.processes = TABLE_OF(struct process_entry, pid) };
}

void rule_loader_deinit(struct rule_loader *loader)
{
	table_deinit(&loader->codes);
	table_deinit(&loader->processes);
	array_deinit(&loader->retired);
}

static void delete_table(const struct rule_loader *loader, struct loaded_table table)
{
	for (uint32_t page = 0; page < table.page_count; page++)
		bpf_map_delete_elem(loader->pages_fd, &(struct table_page_key){ table.id, page });
}

void rule_loader_tidy(struct rule_loader *loader)
{
	const size_t old = loader->old_retired_count, kept = loader->retired.count - old;

	for (size_t i = 0; i < old; i++)
		delete_table(loader, loader->retired.items[i]);
	if (old)
		memmove(loader->retired.items, loader->retired.items + old,
			kept * sizeof(struct loaded_table));
	loader->retired.count = loader->old_retired_count = kept;
	loader->newly_retired_pages = 0;
}

static void retire(struct rule_loader *loader, struct loaded_table table)
{
	if (loader->newly_retired_pages > MAX_RETIRED_PAGES)
		rule_loader_tidy(loader);
	loader->newly_retired_pages += table.page_count;
	if (table.id && !array_push(&loader->retired, table))
		delete_table(loader, table);
}

/* BPF's allocator refills in the background, so it can fail for a moment. */
static bool store(struct rule_loader *loader, int map, const void *key, const void *value)
{
	int result = bpf_map_update_elem(map, key, value, BPF_ANY);

	for (int retry = 0; result == -ENOMEM && retry < 3; retry++) {
		usleep(200);
		result = bpf_map_update_elem(map, key, value, BPF_ANY);
	}
	if (result < 0 && !loader->has_warned) {
		loader->has_warned = true;
		log_notice(
			"cannot load more unwind rules (%s): some stacks are copied instead, which costs more",
			strerror(-result));
	}
	return result == 0;
}

static bool store_page(struct rule_loader *loader, struct loaded_table *table, uint32_t index,
		       const void *words, size_t word_count)
{
	const size_t first = (size_t)index * TABLE_PAGE_WORDS;
	struct table_page page = { 0 };

	memcpy(page.words, (const uint64_t *)words + first,
	       MIN(word_count - first, TABLE_PAGE_WORDS) * sizeof(uint64_t));
	if (!store(loader, loader->pages_fd, &(struct table_page_key){ table->id, index }, &page))
		return false;
	table->page_count = MAX(table->page_count, index + 1);
	return true;
}

/* The id is 0 after a failure. */
static struct loaded_table load_table(struct rule_loader *loader, const void *words,
				      size_t word_count)
{
	struct loaded_table table = { ++loader->last_table_id };

	for (uint32_t page = 0; page < howmany(word_count, TABLE_PAGE_WORDS); page++) {
		if (!store_page(loader, &table, page, words, word_count)) {
			delete_table(loader, table);
			return (struct loaded_table){ 0 };
		}
	}
	return table;
}

/*
 * Sends the new words, last page first, and then the pages of the directory that point at them. A
 * walk in between finds the old rows. What fails is sent again next time.
 */
static void load_amendments(struct rule_loader *loader, struct code_entry *entry,
			    const struct rule_table *rules)
{
	uint32_t last_page = UINT32_MAX;

	if (entry->amended_count == rules->amended.count)
		return;
	for (uint32_t page = howmany(rules->word_count, TABLE_PAGE_WORDS);
	     page-- > entry->word_count / TABLE_PAGE_WORDS;)
		if (!store_page(loader, &entry->table, page, rules->words, rules->word_count))
			return;
	entry->word_count = rules->word_count;
	for (; entry->amended_count < rules->amended.count; entry->amended_count++) {
		const uint32_t page = rules->amended.items[entry->amended_count] / TABLE_PAGE_WORDS;

		if (page != last_page &&
		    !store_page(loader, &entry->table, page, rules->words, rules->word_count))
			return;
		last_page = page;
	}
}

static void set_witness(struct loaded_mapping *loaded, const struct image *image, uint64_t bias)
{
	if (image && image_build_id_address(image) &&
	    image_build_id(image)->size >= sizeof(loaded->witness)) {
		loaded->witness_address = image_build_id_address(image) + bias;
		memcpy(&loaded->witness, image_build_id(image)->bytes, sizeof(loaded->witness));
	}
}

/* If this fails, BPF only has to wait for the mappings of each new process. */
static void announce_file(const struct rule_loader *loader, const struct code *code,
			  struct code_entry *entry)
{
	const struct image *image = code->binary->image;
	const struct address_range span = code->rules.code, *ranges;
	struct known_file file = { { span.start, span.end, span.start, entry->table.id } };

	set_witness(&file.mapping, image, 0);
	if (entry->table.id && file.mapping.witness_address &&
	    image_code_ranges(image, &ranges) == 1 &&
	    image_mapping_address(image, 0, INT64_MAX, &file.address_of_offset_0) &&
	    image_identify_file(image, &entry->file.inode, &entry->file.size))
		bpf_map_update_elem(loader->files_fd, &entry->file, &file, BPF_ANY);
}

static uint32_t table_of(struct rule_loader *loader, const struct code *code)
{
	const struct rule_table *rules = &code->rules;
	struct code_entry *entry =
		rules->words ? table_add(&loader->codes, &code->binary->id, NULL) : NULL;

	if (!entry)
		return 0;
	entry->code = code;
	if (entry->table.id) {
		load_amendments(loader, entry, rules);
	} else if (clock_now() >= entry->next_try) {
		entry->table = load_table(loader, rules->words, rules->word_count);
		entry->word_count = rules->word_count;
		entry->amended_count = rules->amended.count;
		entry->correction_count = rules->correction_count;
		entry->next_try = clock_now() + PAUSE_AFTER_FAILURE;
		announce_file(loader, code, entry);
	}
	return entry->table.id;
}

void rule_loader_load_code(struct rule_loader *loader, const struct code *code)
{
	table_of(loader, code);
}

static struct loaded_mapping describe(struct rule_loader *loader, const struct mapping *mapping)
{
	const struct code *code = mapping->code;
	const struct image *image = code->binary->image;
	const uint64_t bias = mapping->start - mapping->address;
	struct loaded_mapping loaded = { mapping->start, mapping->end,
					 .table = table_of(loader, code), .kind = RULE_PENDING };

	if (code->binary->kind == MODULE_JIT)
		loaded.kind = RULE_JIT;
	else if (!image || (code->has_rules && !code->rules.words))
		loaded.kind = RULE_NO_BINARY;
	if (loaded.table) {
		loaded.base = code->rules.code.start + bias;
		loaded.start = MIN(MAX(loaded.start, loaded.base), mapping->end - 1);
		loaded.end = MIN(loaded.end, code->rules.code.end + bias);
		if (loaded.start < loaded.base)
			loaded.end = loaded.start;
	}
	set_witness(&loaded, image, bias);
	/* Programs name a loader, and so does glibc. */
	loaded.is_permanent = image && image_interpreter(image);
	return loaded;
}

void rule_loader_load(struct rule_loader *loader, const struct process *process,
		      bool has_rootless_stacks)
{
	struct process_entry *entry = table_add(&loader->processes, &process->pid, NULL);
	const size_t count = process->mappings.count;
	struct process_entry fresh = { process->pid, process->version,
				       .correction_count = loader->correction_count };

	array_for_each(mapping, &process->mappings)
		fresh.ready_count += mapping->code->has_rules && (!mapping->code->rules.words ||
								  table_of(loader, mapping->code));
	if (!entry || !count || (entry->next_load && clock_now() < entry->next_load))
		return;
	if (count > MANY_MAPPINGS)
		fresh.next_load = clock_now() + count * PAUSE_PER_MAPPING;
	fresh.has_rootless_stacks = has_rootless_stacks || entry->has_rootless_stacks;
	if (fresh.version == entry->version && fresh.ready_count == entry->ready_count &&
	    fresh.correction_count == entry->correction_count &&
	    fresh.has_rootless_stacks == entry->has_rootless_stacks)
		return;

	AUTO_FREE struct loaded_mapping *mappings = calloc(count, sizeof(*mappings));

	if (!mappings)
		return;
	for (size_t i = 0; i < count; i++)
		mappings[i] = describe(loader, &process->mappings.items[i]);
	fresh.table = load_table(loader, mappings, count * MAPPING_WORDS);

	const struct loaded_process loaded = { fresh.version, fresh.table.id, count,
					       fresh.has_rootless_stacks };

	if (fresh.table.id && store(loader, loader->processes_fd, &process->pid, &loaded)) {
		retire(loader, entry->table);
		*entry = fresh;
	} else {
		delete_table(loader, fresh.table);
	}
}

void rule_loader_update(struct rule_loader *loader, const struct process_table *processes)
{
	const uint32_t old_count = loader->correction_count;

	table_for_each(struct code_entry, entry, &loader->codes) {
		const struct rule_table *rules = &entry->code->rules;

		if (entry->table.id)
			load_amendments(loader, entry, rules);
		loader->correction_count += rules->correction_count - entry->correction_count;
		entry->correction_count = rules->correction_count;
	}
	if (loader->correction_count == old_count)
		return;
	/* BPF caches the rules that it has looked up, for as long as a process keeps its mappings.
	 */
	table_for_each(const struct process_entry, entry, &loader->processes) {
		const struct process *process = process_table_find(processes, entry->pid);

		if (process)
			rule_loader_load(loader, process, false);
	}
}

bool rule_loader_has_process(const struct rule_loader *loader, uint32_t pid)
{
	return table_find(&loader->processes, &pid);
}

void rule_loader_unload(struct rule_loader *loader, uint32_t pid)
{
	struct process_entry *entry = table_find(&loader->processes, &pid);

	if (!entry)
		return;
	bpf_map_delete_elem(loader->processes_fd, &pid);
	retire(loader, entry->table);
	table_remove(&loader->processes, entry);
}

void rule_loader_unload_code(struct rule_loader *loader, const struct code *code)
{
	struct code_entry *entry = table_find(&loader->codes, &code->binary->id);

	if (entry) {
		bpf_map_delete_elem(loader->files_fd, &entry->file);
		retire(loader, entry->table);
		table_remove(&loader->codes, entry);
	}
}
