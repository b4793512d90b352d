#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/log.h"
#include "model/catalog_import.h"
#include "store/chunk.h"
#include "store/recording_reader.h"
#include "store/recording_schema.h"
#include "store/recording_writer.h"

#define MAX_CHUNKS 100

/* A recording in memory. Samples are compared by a digest of all that they refer to. */
struct fixture {
	int fd;
	char path[32];
	struct catalog *catalog;
	struct run run;
	struct output_file *output;
	struct recording_writer *writer;
	uint64_t random;
	ARRAY(uint64_t) digests; /* by time */
	uint64_t chunk_ends[MAX_CHUNKS];
	size_t chunk_count;
};

struct reading {
	const struct fixture *fixture;
	struct catalog *catalog;
	struct run run;
	struct error err;
	uint64_t sample_count;
	size_t frame_count;
	char last_notice[256];
};

static uint64_t mix(uint64_t digest, uint64_t value)
{
	return hash_bytes((uint64_t[]){ digest, value }, 2 * sizeof(uint64_t));
}

static uint64_t digest_string(const struct catalog *catalog, uint32_t id)
{
	return hash_bytes(catalog_string(catalog, id), strlen(catalog_string(catalog, id)));
}

static uint64_t digest_location(const struct catalog *catalog, uint32_t id)
{
	const struct location *location = catalog_location(catalog, id);
	const struct module *module = catalog_module(catalog, location->module);
	const struct naming *naming = catalog_naming(catalog, id);
	uint64_t digest = hash_bytes(&module->build_id, sizeof(module->build_id));

	digest = mix(mix(mix(digest, module->kind), module->variant),
		     digest_string(catalog, module->path));
	digest = mix(mix(mix(digest, location->address), location->version), location->precision);
	for (uint32_t i = 0; naming && i < naming->line_count; i++) {
		const struct source_line *line = &catalog->lines.items[naming->first_line + i];
		const struct function *function = catalog_function(catalog, line->function);

		digest = mix(mix(digest, naming->quality), naming->function_start);
		digest = mix(mix(digest, line->line), digest_string(catalog, line->file));
		digest = mix(digest, digest_string(catalog, function->name));
		digest = mix(digest, digest_string(catalog, function->full_name));
		digest = mix(digest, digest_string(catalog, function->symbol));
	}
	return digest;
}

static uint64_t digest_stack(const struct catalog *catalog, uint32_t id)
{
	uint64_t digest = 0;

	for (const struct frame *frame; id; id = frame->caller) {
		frame = catalog_frame(catalog, id);
		digest = mix(mix(mix(digest, frame->source), frame->reason),
			     digest_location(catalog, frame->location));
	}
	return digest;
}

static uint64_t digest_thread(const struct catalog *catalog, uint32_t id)
{
	const struct thread *thread = catalog_thread(catalog, id);
	const uint64_t parts[] = { thread->pid,
				   thread->tid,
				   digest_string(catalog, thread->comm),
				   digest_string(catalog, thread->process_comm),
				   digest_string(catalog, thread->cgroup),
				   digest_string(catalog, thread->host) };

	return hash_bytes(parts, sizeof(parts));
}

static uint64_t digest_sample(const struct catalog *catalog, const struct sample *sample)
{
	const struct event_type *type = catalog_event_type(catalog, sample->event_type);
	const uint64_t parts[] = { sample->period,
				   sample->repeats,
				   sample->cpu,
				   sample->state,
				   sample->flags,
				   type->unit,
				   digest_string(catalog, type->name),
				   digest_thread(catalog, sample->thread),
				   digest_thread(catalog, sample->waker),
				   digest_location(catalog, sample->precise_location),
				   digest_stack(catalog, sample->stack),
				   digest_stack(catalog, sample->waker_stack),
				   digest_stack(catalog, sample->lone_stacks[LONE_LBR]),
				   digest_stack(catalog, sample->lone_stacks[LONE_FP]),
				   digest_stack(catalog, sample->lone_stacks[LONE_CFI]),
				   digest_stack(catalog, sample->lone_stacks[LONE_CODE]) };

	return hash_bytes(parts, sizeof(parts));
}

static uint64_t draw(struct fixture *fixture, uint64_t limit)
{
	fixture->random = mix(fixture->random, 1);
	return fixture->random % limit;
}

static uint32_t numbered(struct catalog *catalog, const char *prefix, uint64_t number)
{
	char text[64];

	snprintf(text, sizeof(text), "%s%u", prefix, (unsigned)number);
	return catalog_add_string(catalog, text);
}

static void name_location(struct catalog *catalog, uint32_t id, enum naming_quality quality)
{
	const struct location location = *catalog_location(catalog, id);
	struct source_line lines[NAMED_BY_DEBUG_INFO];

	for (uint32_t i = 0; i < quality; i++) {
		const uint64_t number = location.address + i;
		const struct function function = { numbered(catalog, "f", number),
						   numbered(catalog, "full", number),
						   numbered(catalog, "_Z", number),
						   location.module };

		lines[i] = (struct source_line){ catalog_add_function(catalog, &function),
						 numbered(catalog, "file", number % 7),
						 number % 1000 };
	}
	catalog_name_location(
		catalog, &(struct naming){ id, quality, 0, quality, location.address - 9 }, lines);
}

static uint32_t add_location(struct catalog *catalog, uint64_t number)
{
	const struct module module = { numbered(catalog, "/lib/m", number % 5),
				       number % 5,
				       { { number % 5 }, number % 5 * 5 },
				       -(number % 5) };
	const uint32_t id = catalog_add_location(
		catalog,
		&(struct location){ (number % 5 << 61) + 64 * number + 9,
				    catalog_add_module(catalog, &module), number % 2, number % 3 });

	if (!catalog_naming(catalog, id))
		name_location(catalog, id, NAMED_BY_SYMBOL);
	return id;
}

static uint32_t draw_stack(struct fixture *fixture)
{
	uint32_t stack = 0;

	for (uint64_t left = draw(fixture, 7), width = 2; left; left--, width *= 3) {
		const enum frame_source source =
			draw(fixture, 8) ? SOURCE_CFI : draw(fixture, SOURCE_COUNT);

		if (frame_source_is_mark(source))
			stack = catalog_add_mark(fixture->catalog, stack, source,
						 draw(fixture, REASON_COUNT));
		else
			stack = catalog_add_frame(
				fixture->catalog, stack,
				add_location(fixture->catalog, draw(fixture, width)), source);
	}
	return stack;
}

static uint32_t draw_thread(struct fixture *fixture)
{
	struct catalog *catalog = fixture->catalog;
	const uint32_t number = draw(fixture, 30);

	return catalog_add_thread(
		catalog, &(struct thread){ -number / 4, number, numbered(catalog, "t\n", number),
					   numbered(catalog, "p", number / 4),
					   numbered(catalog, "/cg", number / 8),
					   numbered(catalog, "host", number / 16) });
}

static struct sample draw_sample(struct fixture *fixture)
{
	const uint64_t unit = draw(fixture, 3);
	struct sample sample = { .time = fixture->digests.count, .state = unit, .flags = unit * 3 };

	sample.period = draw(fixture, UINT64_MAX);
	sample.repeats = draw(fixture, 1000);
	sample.cpu = draw(fixture, 9) - 1;
	sample.event_type = catalog_add_event_type(
		fixture->catalog,
		&(struct event_type){ numbered(fixture->catalog, "e", unit), unit });
	sample.thread = draw_thread(fixture);
	sample.waker = draw_thread(fixture);
	sample.precise_location = add_location(fixture->catalog, draw(fixture, 50));
	sample.stack = draw_stack(fixture);
	sample.waker_stack = draw_stack(fixture);
	for (int method = 0; method < LONE_METHOD_COUNT; method++)
		sample.lone_stacks[method] = draw_stack(fixture);
	return sample;
}

static void write_chunks(struct fixture *fixture, int chunk_count, int samples_each)
{
	struct error err;

	for (int chunk = 0; chunk < chunk_count; chunk++) {
		for (int i = 0; i < samples_each; i++) {
			const struct sample sample = draw_sample(fixture);

			assert_true(array_push(&fixture->digests,
					       digest_sample(fixture->catalog, &sample)));
			assert_int_equal(recording_writer_add(fixture->writer, &sample, &err), 0);
		}
		assert_int_equal(recording_writer_flush(fixture->writer, &err), 0);
		fixture->chunk_ends[fixture->chunk_count++] = output_file_size(fixture->output);
	}
}

static void finish(struct fixture *fixture)
{
	struct error err;

	assert_int_equal(recording_writer_finish(fixture->writer, &err), 0);
}

static int check_sample(void *context, const struct sample *sample, struct error *err)
{
	struct reading *reading = context;

	(void)err;
	reading->sample_count++;
	if (reading->fixture->digests.count) {
		assert_in_range(sample->time, 0, reading->fixture->digests.count - 1);
		assert_int_equal(digest_sample(reading->catalog, sample),
				 reading->fixture->digests.items[sample->time]);
	}
	return 0;
}

static void keep_notice(void *context, const char *line)
{
	struct reading *reading = context;

	snprintf(reading->last_notice, sizeof(reading->last_notice), "%s", line);
}

static int read_into(struct reading *reading)
{
	struct recording_reader *reader = NULL;
	struct input input;

	log_redirect(keep_notice, reading);
	assert_int_equal(input_open(&input, reading->fixture->path, &reading->err), 0);

	int status = recording_reader_open(&input, reading->catalog, &reading->run, &reader,
					   &reading->err)
			     ?: 1;

	while (status > 0)
		status = recording_reader_read(
			reader, &(struct sample_sink){ check_sample, reading }, &reading->err);
	recording_reader_free(reader);
	input_close(&input);
	log_redirect(NULL, NULL);
	return status;
}

/* Every sample that is read must be just as it was written. */
static struct reading read_back(const struct fixture *fixture, int expected_status)
{
	struct reading reading = { fixture, catalog_new() };

	assert_int_equal(read_into(&reading), expected_status);
	reading.frame_count = reading.catalog->frames.count;
	catalog_free(take_pointer(reading.catalog));
	return reading;
}

static void flip_byte(const struct fixture *fixture, uint64_t offset)
{
	uint8_t byte;

	assert_int_equal(pread(fixture->fd, &byte, 1, (off_t)offset), 1);
	byte ^= 0x10;
	assert_int_equal(pwrite(fixture->fd, &byte, 1, (off_t)offset), 1);
}

static int set_up(void **state)
{
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
	struct error err;

	fixture->fd = memfd_create("recording", MFD_CLOEXEC);
	fixture->catalog = catalog_new();
	fixture->run = (struct run){ "make -j", "host", "6.1", "cpu", MODE_WALL, UNWIND_SOURCES,
				     32,	true,	5,     6,     7 };
	snprintf(fixture->path, sizeof(fixture->path), "/proc/self/fd/%d", fixture->fd);
	return output_file_open(fixture->path, OUTPUT_RECORDING, &fixture->output, &err) ||
	       recording_writer_open(fixture->output, fixture->catalog, &fixture->run,
				     &fixture->writer, &err);
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	recording_writer_free(fixture->writer);
	output_file_free(fixture->output);
	catalog_free(fixture->catalog);
	array_deinit(&fixture->digests);
	close(fixture->fd);
	free(fixture);
	return 0;
}

static void every_member_survives(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 20, 50);
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		fixture->run.losses[kind] = kind + 1;
	finish(fixture);

	const struct reading reading = read_back(fixture, 0);

	assert_int_equal(reading.sample_count, 1000);
	assert_memory_equal(&reading.run, &fixture->run, sizeof(struct run));
	assert_int_equal(reading.frame_count, fixture->catalog->frames.count);
	assert_string_equal(reading.last_notice, "");
}

static void a_damaged_chunk_costs_only_its_own_samples(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 20, 20);
	finish(fixture);
	for (size_t chunk = 0; chunk < fixture->chunk_count; chunk++) {
		const uint64_t start =
			chunk ? fixture->chunk_ends[chunk - 1] : sizeof(struct recording_header);
		const uint64_t places[] = { start + chunk, fixture->chunk_ends[chunk] - 1 - chunk };

		for (size_t i = 0; i < COUNT_OF(places); i++) {
			flip_byte(fixture, places[i]);

			const struct reading reading = read_back(fixture, 0);

			assert_int_equal(reading.sample_count, 380);
			assert_int_equal(reading.run.losses[LOSS_UNREADABLE], 20);
			assert_int_equal(reading.run.losses[LOSS_DAMAGED_CHUNK], 1);
			assert_int_equal(reading.run.mode, MODE_WALL);
			assert_non_null(strstr(reading.last_notice, "damaged"));
			flip_byte(fixture, places[i]);
		}
	}
}

static void wider_damage_is_counted_and_heals(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 40, 20);
	finish(fixture);
	for (size_t chunk = 0; chunk < 3; chunk++)
		flip_byte(fixture, fixture->chunk_ends[chunk] - 1);

	const struct reading reading = read_back(fixture, 0);

	assert_int_equal(reading.run.losses[LOSS_DAMAGED_CHUNK], 3);
	assert_int_equal(reading.sample_count + reading.run.losses[LOSS_UNREADABLE], 800);
	assert_in_range(reading.sample_count, (40 - 16) * 20, 740);
}

static void a_cut_file_gives_its_whole_chunks(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 3, 2);
	finish(fixture);
	for (uint64_t size = output_file_size(fixture->output) - 1;
	     size >= sizeof(struct recording_header); size--) {
		size_t whole = 0;

		while (whole < fixture->chunk_count && fixture->chunk_ends[whole] <= size)
			whole++;
		assert_int_equal(ftruncate(fixture->fd, (off_t)size), 0);

		const struct reading reading = read_back(fixture, 0);

		assert_int_equal(reading.sample_count, 2 * whole);
		assert_non_null(strstr(reading.last_notice, "unfinished"));
	}
}

static void a_new_catalog_voids_old_ids_even_if_its_first_chunk_is_lost(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 3, 30);
	catalog_free(fixture->catalog);
	fixture->catalog = catalog_new();
	recording_writer_restart(fixture->writer, fixture->catalog);
	write_chunks(fixture, 4, 30);
	finish(fixture);
	assert_int_equal(read_back(fixture, 0).sample_count, 210);
	flip_byte(fixture, fixture->chunk_ends[3] - 1);
	assert_int_equal(read_back(fixture, 0).sample_count, 180);
	flip_byte(fixture, fixture->chunk_ends[4] - 1);
	assert_in_range(read_back(fixture, 0).sample_count, 90, 149);
}

static void later_names_replace_earlier_ones(void **state)
{
	struct fixture *fixture = *state;
	struct reading reading = { fixture, catalog_new() };

	write_chunks(fixture, 3, 30);
	for (uint32_t id = 1; id < fixture->catalog->locations.count; id++)
		name_location(fixture->catalog, id, NAMED_BY_DEBUG_INFO);
	finish(fixture);
	assert_int_equal(read_into(&reading), 0);

	struct catalog_import import = { fixture->catalog, reading.catalog };
	const size_t naming_count = reading.catalog->namings.count;

	for (uint32_t id = 1; id < fixture->catalog->locations.count; id++)
		assert_int_equal(
			digest_location(reading.catalog, catalog_import_location(&import, id)),
			digest_location(fixture->catalog, id));
	assert_int_equal(reading.catalog->namings.count, naming_count);
	catalog_import_deinit(&import);
	catalog_free(reading.catalog);
}

static void an_import_keeps_every_member(void **state)
{
	struct fixture *fixture = *state;
	struct catalog_import import = { fixture->catalog, catalog_new() };
	struct sample originals[100], copies[COUNT_OF(originals)];

	add_location(import.to, 12345);
	for (size_t i = 0; i < COUNT_OF(originals); i++) {
		copies[i] = originals[i] = draw_sample(fixture);
		assert_true(catalog_import_sample(&import, &copies[i]));
	}
	for (size_t i = 0; i < COUNT_OF(originals); i++)
		assert_int_equal(digest_sample(import.to, &copies[i]),
				 digest_sample(fixture->catalog, &originals[i]));
	catalog_import_deinit(&import);
	catalog_free(import.to);
}

static void append_chunk_with_section(struct fixture *fixture, uint8_t tag)
{
	const uint8_t content[] = { tag, 2, 'h', 'i' };
	struct chunk_packer packer = { 0 };
	struct error err;

	chunk_begin(&packer, sizeof(content));
	chunk_add(&packer, content, sizeof(content));
	assert_true(chunk_end(&packer));
	assert_int_equal(
		output_file_write(fixture->output, packer.chunk.items, packer.chunk.count, &err),
		0);
	chunk_packer_deinit(&packer);
}

static void unknown_sections_are_skipped_or_refused_by_their_flag(void **state)
{
	struct fixture *fixture = *state;

	write_chunks(fixture, 1, 5);
	append_chunk_with_section(fixture, 2 * 60);
	write_chunks(fixture, 1, 5);

	const struct reading reading = read_back(fixture, 0);

	assert_int_equal(reading.sample_count, 10);
	assert_int_equal(reading.run.losses[LOSS_UNKNOWN_RECORD], 1);
	append_chunk_with_section(fixture, 2 * 60 + SECTION_IS_REQUIRED);
	assert_non_null(strstr(read_back(fixture, -ENOTSUP).err.message, "section type 60"));
}

/* Half a second at 999 Hz makes a chunk. Each function calls one of `fan_out` others at random. */
static void check_size(struct fixture *fixture, uint64_t function_count, uint64_t fan_out)
{
	const int sample_count = 10000;
	struct sample sample = { .thread = draw_thread(fixture) };
	struct error err;

	for (int i = 1; i <= sample_count; i++) {
		sample.time += 1000000 + draw(fixture, 20000);
		sample.period = 3000000 + draw(fixture, 100000);
		sample.stack = 0;
		for (uint64_t depth = 0, function = 0; depth < 30; depth++) {
			function = mix(function, draw(fixture, fan_out)) % function_count;
			sample.stack = catalog_add_frame(fixture->catalog, sample.stack,
							 add_location(fixture->catalog, function),
							 SOURCE_CFI);
		}
		assert_int_equal(recording_writer_add(fixture->writer, &sample, &err), 0);
		assert_int_equal(i % 500 ? 0 : recording_writer_flush(fixture->writer, &err), 0);
	}
	finish(fixture);
	print_message("%.1f bytes a sample\n",
		      (double)output_file_size(fixture->output) / sample_count);
	assert_in_range(output_file_size(fixture->output) / sample_count, 1, 27);
	assert_int_equal(read_back(fixture, 0).sample_count, sample_count);
}

static void a_steady_stack_takes_few_bytes(void **state)
{
	check_size(*state, 30, 1);
}

static void stacks_that_never_repeat_take_under_28_bytes(void **state)
{
	check_size(*state, 200, 4);
}

static void wide_choices_among_few_functions_take_under_28_bytes(void **state)
{
	check_size(*state, 16, 1000);
}

static void equal_samples_stay_within_the_ratio_that_readers_allow(void **state)
{
	struct fixture *fixture = *state;
	struct error err;

	for (int i = 0; i < 200000; i++)
		assert_int_equal(recording_writer_add(fixture->writer, &(struct sample){ 0 }, &err),
				 0);
	finish(fixture);
	assert_int_equal(read_back(fixture, 0).sample_count, 200000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(every_member_survives),
		TEST(a_damaged_chunk_costs_only_its_own_samples),
		TEST(wider_damage_is_counted_and_heals),
		TEST(a_cut_file_gives_its_whole_chunks),
		TEST(a_new_catalog_voids_old_ids_even_if_its_first_chunk_is_lost),
		TEST(later_names_replace_earlier_ones),
		TEST(an_import_keeps_every_member),
		TEST(unknown_sections_are_skipped_or_refused_by_their_flag),
		TEST(a_steady_stack_takes_few_bytes),
		TEST(stacks_that_never_repeat_take_under_28_bytes),
		TEST(wide_choices_among_few_functions_take_under_28_bytes),
		TEST(equal_samples_stay_within_the_ratio_that_readers_allow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
