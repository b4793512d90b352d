#include "capture/rule_loader.h"

#include <string.h>

#include <bpf/bpf.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "process/generated_code.h"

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
	uint32_t version, ready_count, correction_count, generated_version;
	bool has_rootless_stacks;
	uint64_t next_load;
	table_list tables; /* of its mappings, and of its generated functions */
};

typedef ARRAY(struct loaded_mapping) mapping_list;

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
	table_for_each(struct process_entry, entry, &loader->processes)
		array_deinit(&entry->tables);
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

static void retire_all(struct rule_loader *loader, table_list *tables)
{
	array_for_each(table, tables)
		retire(loader, *table);
	array_deinit(tables);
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

static bool load_listed_table(struct rule_loader *loader, table_list *tables, const void *words,
			      size_t word_count)
{
	return array_reserve(tables, 1) &&
	       array_push(tables, load_table(loader, words, word_count)) && array_last(tables)->id;
}

static bool add_pending(mapping_list *list, uint64_t start, uint64_t end)
{
	return start >= end ||
	       array_push(list, (struct loaded_mapping){ start, end, .kind = RULE_PENDING });
}

/* Each generated function that has been sampled is a mapping of its own, with its own witness. */
static bool describe_generated(struct rule_loader *loader, const struct generated_code *generated,
			       const struct mapping *mapping, mapping_list *list,
			       table_list *tables)
{
	uint64_t start = mapping->start;

	array_for_each(known, &generated->known) {
		const struct generated_function *function = &known->function;
		const struct address_range range = function->rules.code;

		if (!known->was_sampled || function->keeps_frame_pointer || range.start < start ||
		    range.end > mapping->end)
			continue;
		if (!add_pending(list, start, range.start) ||
		    !load_listed_table(loader, tables, function->rules.words,
				       function->rules.word_count) ||
		    !array_push(list, (struct loaded_mapping){ range.start, range.end, range.start,
							       array_last(tables)->id,
							       .witness_address =
								       function->witness_address,
							       .witness = function->witness }))
			return false;
		start = range.end;
	}
	return add_pending(list, start, mapping->end);
}

/* Returns how many mappings it has loaded, in the last of the tables. 0 after a failure. */
static size_t load_mappings(struct rule_loader *loader, const struct process *process,
			    table_list *tables)
{
	AUTO_ARRAY mapping_list list = { 0 };

	array_for_each(mapping, &process->mappings) {
		const bool is_read = mapping->code->binary->kind == MODULE_JIT &&
				     generated_code_wants_copies(process->generated);

		if (is_read ? !describe_generated(loader, process->generated, mapping, &list,
						  tables)
			    : !array_push(&list, describe(loader, mapping)))
			return 0;
	}
	return load_listed_table(loader, tables, list.items, list.count * MAPPING_WORDS)
		       ? list.count
		       : 0;
}

static bool is_up_to_date(const struct process_entry *entry, const struct process_entry *fresh)
{
	return fresh->version == entry->version && fresh->ready_count == entry->ready_count &&
	       fresh->correction_count == entry->correction_count &&
	       fresh->generated_version == entry->generated_version &&
	       fresh->has_rootless_stacks == entry->has_rootless_stacks;
}

void rule_loader_load(struct rule_loader *loader, const struct process *process,
		      bool has_rootless_stacks)
{
	struct process_entry *entry = table_add(&loader->processes, &process->pid, NULL);
	struct process_entry fresh = { process->pid, process->version,
				       .correction_count = loader->correction_count };

	array_for_each(mapping, &process->mappings)
		fresh.ready_count += mapping->code->has_rules && (!mapping->code->rules.words ||
								  table_of(loader, mapping->code));
	if (!entry || !process->mappings.count ||
	    (entry->next_load && clock_now() < entry->next_load))
		return;
	if (generated_code_wants_copies(process->generated))
		fresh.generated_version = process->generated->version + 1;
	fresh.has_rootless_stacks = has_rootless_stacks || entry->has_rootless_stacks;
	if (is_up_to_date(entry, &fresh))
		return;

	const size_t count = load_mappings(loader, process, &fresh.tables);

	if (count > MANY_MAPPINGS)
		fresh.next_load =
			clock_now() + (count + 8 * fresh.tables.count) * PAUSE_PER_MAPPING;
	if (count && store(loader, loader->processes_fd, &process->pid,
			   &(struct loaded_process){ fresh.version, array_last(&fresh.tables)->id,
						     count, fresh.has_rootless_stacks })) {
		retire_all(loader, &entry->tables);
		*entry = fresh;
	} else {
		retire_all(loader, &fresh.tables);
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
	retire_all(loader, &entry->tables);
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
