/* The loader of rules, against stand-ins for BPF's maps that fail on demand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <bpf/bpf.h>
#include <cmocka.h>

#include "capture/rule_loader.h"

#define RULES_MARK 0x1234abcd
#define MAX_TABLES 4096
#define MAX_TRIES 1000

enum map {
	PAGES = 1,
	PROCESSES,
	FILES,
};

static struct {
	bool refuses_rules, refuses_processes;
	uint64_t first_words[MAX_TABLES][MAPPING_WORDS]; /* by table */
	struct loaded_process process;
} kernel;

#define DEFINE_MAP(function, map)                     \
	int function(const struct programs *programs) \
	{                                             \
		(void)programs;                       \
		return map;                           \
	}

DEFINE_MAP(programs_table_pages_fd, PAGES)
DEFINE_MAP(programs_processes_fd, PROCESSES)
DEFINE_MAP(programs_known_files_fd, FILES)

int bpf_map_update_elem(int map, const void *key, const void *value, __u64 flags)
{
	const struct table_page_key *place = key;
	const struct table_page *page = value;

	(void)flags;
	if (map == PROCESSES ? kernel.refuses_processes
			     : kernel.refuses_rules && page->words[0] == RULES_MARK)
		return -E2BIG;
	if (map == PROCESSES)
		kernel.process = *(const struct loaded_process *)value;
	else
		memcpy(kernel.first_words[place->table], page->words, sizeof(*kernel.first_words));
	return 0;
}

int bpf_map_delete_elem(int map, const void *key)
{
	if (map == PAGES)
		memset(kernel.first_words[((const struct table_page_key *)key)->table], 0,
		       sizeof(*kernel.first_words));
	return 0;
}

/* Follows the process to its mapping, and that to its table, as BPF does. */
static bool kernel_has_rules(void)
{
	struct loaded_mapping mapping;

	memcpy(&mapping, kernel.first_words[kernel.process.table], sizeof(mapping));
	return kernel.first_words[mapping.table][0] == RULES_MARK;
}

static void load_after_a_failure(bool *refusal)
{
	struct code code = { &(struct binary){ .kind = MODULE_ELF, .id = 1 }, .has_rules = true,
			     .rules = { { 0, 4096 }, (uint64_t[]){ RULES_MARK }, 1 } };
	const struct process process = {
		.pid = 7, .version = 1, .mappings = { &(struct mapping){ 4096, 8192, 0, &code }, 1 }
	};
	struct rule_loader loader;

	memset(&kernel, 0, sizeof(kernel));
	rule_loader_init(&loader, NULL);
	*refusal = true;
	rule_loader_load(&loader, &process, false);
	assert_false(kernel_has_rules());
	*refusal = false;
	/* Each stack that comes as a copy asks again. */
	for (int tries = 0; tries < MAX_TRIES && !kernel_has_rules(); tries++) {
		usleep(10000);
		rule_loader_load(&loader, &process, false);
	}
	assert_true(kernel_has_rules());
	rule_loader_deinit(&loader);
}

static void rules_that_were_refused_are_sent_again(void **state)
{
	(void)state;
	load_after_a_failure(&kernel.refuses_rules);
}

static void a_process_that_was_refused_is_sent_again(void **state)
{
	(void)state;
	load_after_a_failure(&kernel.refuses_processes);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rules_that_were_refused_are_sent_again),
		cmocka_unit_test(a_process_that_was_refused_is_sent_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
