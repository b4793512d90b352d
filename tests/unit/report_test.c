#include "made_profile.h"

#include <jansson.h>
#include <pprof.pb-c.h>
#include <zlib.h>

#include "base/text.h"

static void equal_stacks_fold_into_one_line(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main@1 work", 1, PLAIN_SAMPLE);
	made_add(made, "main@2 work", 2,
		 (struct sample){ .thread = made_thread(made, "app", 20, 21) });
	made_add(made, "main other.so:work", 4, PLAIN_SAMPLE);
	made_add(made, NULL, 8,
		 (struct sample){ .stack = made_stack(made, "main work", SOURCE_LBR) });
	made_add(made, "[truncated] a [gap] b k:work", 1, PLAIN_SAMPLE);
	assert_string_equal(made_report(made, FORMAT_FOLDED),
			    "app;[truncated];a;[gap];b;work_[k] 1\napp;main;work 15\n");
}

static void inlines_and_lines_are_optional(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main+outer+inner@7 leaf@9", 1, PLAIN_SAMPLE);
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main;outer;inner;leaf 1\n");
	assert_holds(made_report(made, FORMAT_JSON),
		     "\"inner\", \"library\": \"app\", \"source\": \"cfi\", \"inline\": true");
	made->options.view.display = (struct display_options){ .no_inline = true, .lines = true };
	assert_string_equal(made_report(made, FORMAT_FOLDED),
			    "app;main (app.c:7);leaf (app.c:9) 1\n");
}

static void a_varying_period_weighs_all_but_folded(void **state)
{
	struct made_profile *made = *state;
	const uint32_t cycles = made_event(made, "cycles", UNIT_EVENTS);

	made_add(made, "a", 3, (struct sample){ .event_type = cycles, .period = 100 });
	assert_holds(made_report(made, FORMAT_JSON), "\"unit\": \"samples\", \"weight\": 3,");
	made_add(made, "b", 1, (struct sample){ .event_type = cycles, .period = 700 });
	assert_holds(made_report(made, FORMAT_JSON), "\"unit\": \"events\", \"weight\": 1000,");
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 3\napp;b 1\n");
	made->options.view.weighing = WEIGH_PERIOD;
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 300\napp;b 700\n");
}

static void unlike_events_are_not_added_up(void **state)
{
	struct made_profile *made = *state;

	made_add(
		made, "a", 1,
		(struct sample){ .event_type = made_event(made, "cpu_core/cycles/", UNIT_EVENTS) });
	made_add(made, "b", 2,
		 (struct sample){ .event_type = made_event(made, "cache-misses:u", UNIT_EVENTS) });
	made_add(
		made, "a", 4,
		(struct sample){ .event_type = made_event(made, "cpu_atom/cycles/", UNIT_EVENTS) });
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 5\n");
	assert_holds(made_report(made, FORMAT_JSON), "{\"version\": 1, \"samples\": 7,");
	assert_holds(made_report(made, FORMAT_TEXT), "cache-misses:u (not shown)");
	made->options.view.filter.event = "cache-misses";
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;b 2\n");
	assert_holds(made_report(made, FORMAT_JSON), "{\"version\": 1, \"samples\": 2,");
	made->options.view =
		(struct view_options){ .filter.event = "all", .weighing = WEIGH_PERIOD };
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 5\napp;b 2\n");
}

static void precision_does_not_part_an_event(void **state)
{
	static const char *const names[] = { "cycles:u", "cycles:upp", "cycles:uP",
					     "cycles:k", "cycles:p",   "cycles" };
	struct made_profile *made = *state;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		made_add(made, "a", 1U << i,
			 (struct sample){ .event_type = made_event(made, names[i], UNIT_EVENTS) });
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 7\n");
	assert_holds(made_report(made, FORMAT_SVG), "other events are not shown");
	made->options.view.filter.event = "cycles";
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;a 48\n");
}

static void add_sleeps(struct made_profile *made)
{
	made_add(made, "main wait", 1000,
		 (struct sample){ .state = STATE_BLOCKED,
				  .period = 1400,
				  .waker = made_thread(made, "feeder", 7, 8),
				  .waker_stack = made_stack(made, "feed k:wake", SOURCE_CFI) });
	made_add(made, "main wait", 1,
		 (struct sample){ .state = STATE_PREEMPTED, .period = 600000 });
}

static void time_off_the_cpu_is_in_microseconds(void **state)
{
	struct made_profile *made = *state;

	made->run.mode = MODE_OFF_CPU;
	add_sleeps(made);
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main;wait 2000\n");
	assert_holds(made_report(made, FORMAT_JSON),
		     "{\"running\": 0, \"blocked\": 1400, \"preempted\": 600}");
	assert_holds(
		made->report,
		"{\"comm\": \"feeder\", \"pid\": 7, \"tid\": 8, \"weight\": 1400, \"samples\": 1000, \"frames\": [{\"name\": \"feed\"");
	assert_holds(made_report(made, FORMAT_TEXT), "1.40 ms blocked (70.0%), 600.0 us preempted");
	assert_holds(made->report, "woken by feeder 7/8 (1.40 ms)\n                      wake");
	made->options.view.filter.states = 1 << STATE_PREEMPTED;
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main;wait 600\n");
}

static void wall_time_tells_the_states_apart(void **state)
{
	struct made_profile *made = *state;

	made->run.mode = MODE_WALL;
	add_sleeps(made);
	made_add(made, "main wait", 3, PLAIN_SAMPLE);
	assert_string_equal(
		made_report(made, FORMAT_FOLDED),
		"app;main;wait 3000\napp;main;wait;[blocked] 1400\napp;main;wait;[preempted] 600\n");
}

static void reasons_blame_the_library_below_the_mark(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "[truncated] asm.so:f main", 3, PLAIN_SAMPLE);
	made_add(made, "main [gap] ?lost:a [gap] ?lost:b", 1,
		 (struct sample){ .flags = SAMPLE_UNCHECKED });
	assert_holds(
		made_report(made, FORMAT_JSON),
		"\"truncated\", \"reason\": \"no-unwind-info\", \"library\": \"asm.so\", \"weight\": 3,");
	assert_holds(
		made->report,
		"\"gap\", \"reason\": \"no-frame-pointer\", \"library\": \"lost\", \"weight\": 1,");
	assert_holds(
		made->report,
		"\"missing\": [\n{\"library\": \"lost\", \"path\": \"lost\", \"build_id\": \"abcd\", \"self\": 1, \"total\": 1,");
	assert_holds(made_report(made, FORMAT_TEXT),
		     "[truncated] in asm.so: code without unwind data");
	assert_holds(made->report, "Remedy: rebuild it with -fasynchronous-unwind-tables");
	assert_holds(made->report, "lost, build id abcd");
	assert_holds(made->report, "app, with unchecked LBR frames");
}

static void a_precise_location_stays_out_of_the_stack(void **state)
{
	struct made_profile *made = *state;
	const uint32_t struck =
		catalog_frame(made->catalog, made_stack(made, "struck", SOURCE_IP))->location;

	made_add(made, "main later", 2, (struct sample){ .precise_location = struck });
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main;later 2\n");
	assert_holds(made_report(made, FORMAT_JSON), "\"precise\": [\n{\"name\": \"struck\"");
	assert_holds(made_report(made, FORMAT_TEXT), "2  struck  app 0x");
}

static uint32_t add_placed_thread(struct made_profile *made, const char *host, const char *cgroup)
{
	struct thread thread = *catalog_thread(made->catalog, made_thread(made, "app", 5, 6));

	thread.host = catalog_add_string(made->catalog, host);
	thread.cgroup = catalog_add_string(made->catalog, cgroup);
	return catalog_add_thread(made->catalog, &thread);
}

static void hosts_group_and_filter(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main", 1, (struct sample){ .thread = add_placed_thread(made, "east", "") });
	made_add(made, "main", 2, (struct sample){ .thread = add_placed_thread(made, "west", "") });
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main 3\n");
	made->options.view.display.groups = GROUP_HOST | GROUP_THREAD;
	assert_string_equal(made_report(made, FORMAT_FOLDED),
			    "east;app-5/6;main 1\nwest;app-5/6;main 2\n");
	made->options.view.filter =
		(struct filter){ .hosts = "north,w*", .threads = "6", .processes = "app" };
	assert_string_equal(made_report(made, FORMAT_FOLDED), "west;app-5/6;main 2\n");
}

static void a_whole_name_finds_a_process_whose_name_was_cut(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "a", 1,
		 (struct sample){ .thread = made_thread(made, "systemd-journal", 5, 5) });
	made_add(made, "b", 2, (struct sample){ .thread = made_thread(made, "systemd", 1, 1) });
	made->options.view.filter.processes = "systemd-journald";
	assert_string_equal(made_report(made, FORMAT_FOLDED), "systemd-journal;a 1\n");
}

static void a_mark_chooses_stacks_as_a_function_does(void **state)
{
	struct made_profile *made = *state;

	made_add(made, "main [gap] work", 1, PLAIN_SAMPLE);
	made_add(made, "[truncated] work", 2, PLAIN_SAMPLE);
	made_add(made, "main g t", 4, PLAIN_SAMPLE);
	made->options.view.filter.function = "[gap]";
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;main;[gap];work 1\n");
	made->options.view.filter.function = "*trunc*";
	assert_string_equal(made_report(made, FORMAT_FOLDED), "app;[truncated];work 2\n");
}

static void an_idle_span_does_not_blame_the_filters(void **state)
{
	struct made_profile *made = *state;

	assert_non_null(profile_entry_for(&made->profile, &PLAIN_SAMPLE));
	assert_holds(made_report(made, FORMAT_HTML), "No samples: the target was asleep");
}

static Pprof__Profile *unpack_pprof(char *gzipped)
{
	static uint8_t bytes[4096];
	z_stream gzip = { .next_in = (uint8_t *)gzipped,
			  .avail_in = UINT32_MAX,
			  .next_out = bytes,
			  .avail_out = sizeof(bytes) };

	assert_int_equal(inflateInit2(&gzip, MAX_WBITS + 16), Z_OK);
	assert_int_equal(inflate(&gzip, Z_FINISH), Z_STREAM_END);
	inflateEnd(&gzip);
	return pprof__profile__unpack(NULL, gzip.total_out, bytes);
}

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void pprof_has_labels_and_a_type_for_time_off_the_cpu(void **state)
{
	struct made_profile *made = *state;
	char labels[512] = "";
	size_t used = 0;

	made->run.mode = MODE_OFF_CPU;
	made_add(made, "main+inlined@7", 2,
		 (struct sample){ .state = STATE_BLOCKED,
				  .thread = add_placed_thread(made, "east",
							      "/docker-" CONTAINER ".scope") });
	made_report(made, FORMAT_PPROF);

	Pprof__Profile *profile = unpack_pprof(made->report);
	char *const *strings = profile->strings;
	const Pprof__Sample *sample = profile->samples[0];

	for (size_t i = 0; i < sample->n_labels; i++)
		used += snprintf(labels + used, sizeof(labels) - used, "%s=%s ",
				 strings[sample->labels[i]->key], strings[sample->labels[i]->text]);
	assert_string_equal(labels, "thread=app process=app pid=5 tid=6 cgroup=/docker-" CONTAINER
				    ".scope container=" CONTAINER " host=east state=blocked ");
	assert_string_equal(strings[profile->default_sample_type], "off_cpu");
	assert_string_equal(strings[profile->sample_types[1]->unit], "nanoseconds");
	assert_int_equal(sample->values[1], 2000000);
	assert_string_equal(strings[profile->mappings[0]->build_id], "abcd");
	assert_int_equal(profile->locations[0]->n_lines, 2);
	assert_int_equal(profile->locations[0]->lines[0]->line, 7);
	assert_string_equal(strings[profile->functions[0]->name], "inlined");
	pprof__profile__free_unpacked(profile, NULL);
}

static void assert_pprof_types(struct made_profile *made, const char *expected)
{
	char types[128] = "";

	made_report(made, FORMAT_PPROF);

	Pprof__Profile *profile = unpack_pprof(made->report);

	for (size_t i = 0; i < profile->n_sample_types; i++)
		text_append(types, sizeof(types), "%s/%s ",
			    profile->strings[profile->sample_types[i]->type],
			    profile->strings[profile->sample_types[i]->unit]);
	assert_string_equal(types, expected);
	pprof__profile__free_unpacked(profile, NULL);
}

static void pprof_has_an_events_types_even_with_no_samples(void **state)
{
	struct made_profile *made = *state;
	const uint32_t event = made_event(made, "cycles:u", UNIT_EVENTS);

	assert_pprof_types(made, "samples/count cycles_u/count ");
	made_add(made, "a", 1, (struct sample){ .event_type = event });
	assert_pprof_types(made, "samples/count cycles_u/count ");
}

static void pprof_has_a_probes_type_even_with_no_samples(void **state)
{
	struct made_profile *made = *state;
	const uint32_t event = made_event(made, "syscall:write", UNIT_HITS);

	assert_pprof_types(made, "hits/count ");
	made_add(made, "a", 1, (struct sample){ .event_type = event, .period = 1 });
	assert_pprof_types(made, "hits/count ");
}

static void every_format_takes_an_empty_profile_and_a_full_one(void **state)
{
	struct made_profile *made = *state;

	made->run.mode = MODE_WALL;
	made->profile.keeps_moments = true;
	for (int round = 0; round < 2; round++) {
		for (int format = 0; format < FORMAT_BRANCHES; format++) {
			const char *report = made_report(made, format);
			json_t *json = json_loads(report, JSON_REJECT_DUPLICATES, NULL);

			assert_int_equal(!*report, format == FORMAT_FOLDED && !round);
			assert_int_equal(!!json, format == FORMAT_JSON || format == FORMAT_FIREFOX);
			json_decref(json);
		}
		add_sleeps(made);
		made_add(made, "[truncated] \xff<&\"\n;+b k:c", 1, PLAIN_SAMPLE);
		made_add(made, NULL, 1, PLAIN_SAMPLE);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		MADE_PROFILE_TEST(equal_stacks_fold_into_one_line),
		MADE_PROFILE_TEST(inlines_and_lines_are_optional),
		MADE_PROFILE_TEST(a_varying_period_weighs_all_but_folded),
		MADE_PROFILE_TEST(unlike_events_are_not_added_up),
		MADE_PROFILE_TEST(precision_does_not_part_an_event),
		MADE_PROFILE_TEST(time_off_the_cpu_is_in_microseconds),
		MADE_PROFILE_TEST(wall_time_tells_the_states_apart),
		MADE_PROFILE_TEST(reasons_blame_the_library_below_the_mark),
		MADE_PROFILE_TEST(a_precise_location_stays_out_of_the_stack),
		MADE_PROFILE_TEST(hosts_group_and_filter),
		MADE_PROFILE_TEST(a_whole_name_finds_a_process_whose_name_was_cut),
		MADE_PROFILE_TEST(a_mark_chooses_stacks_as_a_function_does),
		MADE_PROFILE_TEST(an_idle_span_does_not_blame_the_filters),
		MADE_PROFILE_TEST(pprof_has_labels_and_a_type_for_time_off_the_cpu),
		MADE_PROFILE_TEST(pprof_has_an_events_types_even_with_no_samples),
		MADE_PROFILE_TEST(pprof_has_a_probes_type_even_with_no_samples),
		MADE_PROFILE_TEST(every_format_takes_an_empty_profile_and_a_full_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
