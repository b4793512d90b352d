/* Drives src/resolve with made-up events: no session, no capture and no symbolizer. */
#include <execinfo.h>
#include <link.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "base/clock.h"
#include "bpf/abi.h"
#include "process/procfs.h"
#include "resolve/resolver.h"

#define MAX_FRAMES 64
#define COPY_SIZE 65536

struct bench {
	struct run run;
	struct catalog *catalog;
	struct image_store *images;
	struct resolver *resolver;
	uint32_t event_type;
	struct sample last;
	unsigned sample_count;
};

static void ignore_mapping(void *self, uint32_t pid, bool is_live,
			   const struct mapping_event *mapping)
{
	(void)self, (void)pid, (void)is_live, (void)mapping;
}

static void ignore_exit(void *self, uint32_t pid)
{
	(void)self, (void)pid;
}

static int keep_sample(void *context, const struct sample *sample, struct error *err)
{
	struct bench *bench = context;

	(void)err;
	bench->last = *sample;
	bench->sample_count++;
	return 0;
}

static int take_event(void *context, const struct event *event, struct error *err)
{
	struct bench *bench = context;

	return resolver_take(bench->resolver, event, &(struct sample_sink){ keep_sample, bench },
			     err);
}

static void feed(struct bench *bench, struct event event)
{
	struct error err;

	if (event.kind == EVENT_SAMPLE || event.kind == EVENT_SWITCH_OUT)
		event.sample.event_type = bench->event_type;
	assert_int_equal(take_event(bench, &event, &err), 0);
}

/* The resolver learns of this very process and its mappings. */
static int set_up(void **state)
{
	struct bench *bench = *state = calloc(1, sizeof(*bench));
	struct error err;

	bench->run.sources = USE_CFI | USE_FP;
	bench->catalog = catalog_new();
	bench->images = image_store_new(&(struct image_store_options){ .is_live = true });
	bench->event_type = catalog_add_event_type(
		bench->catalog, &(struct event_type){ catalog_add_string(bench->catalog, "clock"),
						      UNIT_NANOSECONDS });
	bench->resolver = resolver_new(&(struct resolver_options){
		{ bench->catalog, bench->images, { ignore_mapping, ignore_exit }, &bench->run } });
	return procfs_describe(getpid(), 1, &(struct event_sink){ take_event, bench }, &err) <= 0;
}

static int tear_down(void **state)
{
	struct bench *bench = *state;

	resolver_free(bench->resolver);
	image_store_free(bench->images);
	catalog_free(bench->catalog);
	free(bench);
	return 0;
}

/* A stack as the kernel would copy it, and its return addresses by glibc's unwinder. */
struct snapshot {
	uint64_t registers[REGISTER_COUNT];
	uint8_t memory[COPY_SIZE];
	uint32_t size;
	void *returns[MAX_FRAMES];
	int depth;
};

static __attribute__((noinline, no_sanitize("address"))) void take_snapshot(struct snapshot *shot)
{
	uint64_t *registers = shot->registers;

	shot->depth = backtrace(shot->returns, MAX_FRAMES);
	asm volatile("lea 0(%%rip), %0; mov %%rsp, %1; mov %%rbp, %2"
		     : "=a"(registers[DWARF_RIP]), "=c"(registers[DWARF_RSP]),
		       "=d"(registers[DWARF_RBP]));
	shot->size = MIN(COPY_SIZE, (uint64_t)environ - registers[DWARF_RSP]);
	for (uint32_t i = 0; i < shot->size; i++)
		shot->memory[i] = ((const volatile uint8_t *)registers[DWARF_RSP])[i];
}

static struct event sample_of(const struct snapshot *shot, uint32_t pid)
{
	return (struct event){ EVENT_SAMPLE, pid, pid, NS_PER_SECOND,
			       .sample = { .period = 1000,
					   .form = USER_STACK_COPIED,
					   .known_registers =
						   1 << DWARF_RIP | 1 << DWARF_RSP | 1 << DWARF_RBP,
					   .registers = shot->registers,
					   .memory = shot->memory,
					   .memory_address = shot->registers[DWARF_RSP],
					   .memory_size = shot->size } };
}

static uint64_t address_in_file(const void *address)
{
	struct link_map *library;
	Dl_info info;

	assert_true(dladdr1(address, &info, (void **)&library, RTLD_DL_LINKMAP));
	return (uint64_t)address - library->l_addr;
}

static void a_copied_stack_gets_the_frames_that_glibc_finds(void **state)
{
	static struct snapshot shot;
	struct bench *bench = *state;

	take_snapshot(&shot);
	feed(bench, sample_of(&shot, getpid()));
	assert_int_equal(bench->sample_count, 1);
	assert_int_equal(bench->last.period, 1000);
	assert_int_equal(bench->last.flags, SAMPLE_COPIED);
	assert_int_equal(catalog_thread(bench->catalog, bench->last.thread)->pid, getpid());
	assert_true(catalog_stack_is_complete(bench->catalog, bench->last.stack));

	const struct frame *frame = catalog_frame(bench->catalog, bench->last.stack);

	/* The sanitizer may add a frame to glibc's, so they are matched from the root. */
	assert_in_range(frame->depth, MAX(4, shot.depth - 1), shot.depth);
	while ((frame = catalog_frame(bench->catalog, frame->caller))->depth)
		assert_int_equal(catalog_location(bench->catalog, frame->location)->address + 1,
				 address_in_file(shot.returns[shot.depth - frame->depth]));
}

static void a_copy_that_is_too_short_ends_in_a_mark(void **state)
{
	static struct snapshot shot;
	struct bench *bench = *state;

	take_snapshot(&shot);
	shot.size = shot.registers[DWARF_RBP] + 16 - shot.registers[DWARF_RSP];
	feed(bench, sample_of(&shot, getpid()));

	const struct frame *frame = catalog_frame(bench->catalog, bench->last.stack);

	while (frame->caller)
		frame = catalog_frame(bench->catalog, frame->caller);
	assert_int_equal(frame->source, SOURCE_TRUNCATED);
	assert_int_equal(frame->reason, REASON_COPY_ENDED);
}

static void a_child_has_its_parents_mappings_until_it_execs(void **state)
{
	static struct snapshot shot;
	struct bench *bench = *state;
	const uint32_t parent = getpid(), child = parent + 1;

	take_snapshot(&shot);
	feed(bench, sample_of(&shot, parent));

	const uint32_t stack = bench->last.stack;

	feed(bench, (struct event){ EVENT_FORK, child, child, .other = { parent, parent } });
	feed(bench, sample_of(&shot, child));
	assert_int_equal(bench->last.stack, stack);
	feed(bench, (struct event){ EVENT_EXEC, child, child, .comm = "other" });
	feed(bench, sample_of(&shot, child));
	assert_false(catalog_stack_is_complete(bench->catalog, bench->last.stack));
	assert_string_equal(
		catalog_string(bench->catalog,
			       catalog_thread(bench->catalog, bench->last.thread)->comm),
		"other");
}

static struct event switch_of(enum event_kind kind, uint64_t time, uint32_t switch_count)
{
	return (struct event){ kind,
			       getpid(),
			       getpid(),
			       time,
			       .switch_count = switch_count,
			       .sample.state = STATE_BLOCKED };
}

static void a_sleep_is_one_sample_and_a_missed_end_is_counted(void **state)
{
	struct bench *bench = *state;

	feed(bench, switch_of(EVENT_SWITCH_OUT, 100, 1));
	assert_int_equal(bench->sample_count, 0);
	feed(bench, switch_of(EVENT_SWITCH_IN, 350, 1));
	assert_int_equal(bench->last.time, 100);
	assert_int_equal(bench->last.period, 250);
	assert_int_equal(bench->last.state, STATE_BLOCKED);

	feed(bench, switch_of(EVENT_SWITCH_OUT, 400, 2));
	feed(bench, switch_of(EVENT_SWITCH_IN, 900, 3));
	assert_int_equal(bench->sample_count, 1);
	assert_int_equal(bench->run.losses[LOSS_SLEEP_END], 1);
	assert_int_equal(bench->run.losses[LOSS_BUFFER_FULL], 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_copied_stack_gets_the_frames_that_glibc_finds),
		TEST(a_copy_that_is_too_short_ends_in_a_mark),
		TEST(a_child_has_its_parents_mappings_until_it_execs),
		TEST(a_sleep_is_one_sample_and_a_missed_end_is_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
