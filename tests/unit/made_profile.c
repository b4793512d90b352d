#include "made_profile.h"

#include "base/hash.h"

#define MAX_INLINES 4

int made_profile_setup(void **state)
{
	struct made_profile *made = calloc(1, sizeof(*made));

	if (!made)
		return -1;
	made->catalog = catalog_new();
	made->view = view_new();
	made->options.is_quiet = true;
	profile_init(&made->profile, &made->run, &made->options.view.filter);
	*state = made;
	return 0;
}

int made_profile_teardown(void **state)
{
	struct made_profile *made = *state;

	view_free(made->view);
	profile_deinit(&made->profile);
	filter_deinit(&made->options.view.filter);
	catalog_free(made->catalog);
	free(made->report);
	free(made);
	return 0;
}

static uint32_t add_module(struct catalog *catalog, const char *library)
{
	struct module module = { catalog_add_string(catalog, library),
				 MODULE_ELF,
				 { { 0xab, 0xcd }, 2 } };

	if (strcmp(library, "k") == 0)
		module.kind = MODULE_KERNEL;
	if (strcmp(library, "lost") == 0)
		module.kind = MODULE_BY_OFFSET;
	return catalog_add_module(catalog, &module);
}

static uint32_t add_location(struct catalog *catalog, char *word)
{
	const bool is_recovered = *word == '~', is_unnamed = *word == '?';
	struct location location = { hash_bytes(word, strlen(word)) & 0xffff,
				     .precision = is_recovered ? IN_FUNCTION : AT_CALL };
	struct naming naming = { .quality = is_unnamed ? NAMED_BY_ADDRESS : NAMED_BY_DEBUG_INFO };
	struct source_line lines[MAX_INLINES];

	word += is_recovered || is_unnamed;
	location.module = add_module(catalog, strchr(word, ':') ? strsep(&word, ":") : "app");
	naming.location = catalog_add_location(catalog, &location);

	char *names = strsep(&word, "@");

	for (const char *name; (name = strsep(&names, "+"));) {
		const uint32_t text = catalog_add_string(catalog, name);

		lines[MAX_INLINES - ++naming.line_count] = (struct source_line){
			catalog_add_function(
				catalog, &(struct function){ text, text, text, location.module }),
			catalog_add_string(catalog, "/src/app.c"),
			word ? strtoul(word, NULL, 10) : 1,
		};
	}
	if (!catalog_naming(catalog, naming.location))
		catalog_name_location(catalog, &naming, lines + MAX_INLINES - naming.line_count);
	return naming.location;
}

uint32_t made_stack(struct made_profile *made, const char *frames, enum frame_source source)
{
	AUTO_FREE char *copy = strdup(frames);
	char *rest = copy;
	uint32_t stack = 0;

	for (char *word; (word = strsep(&rest, " "));) {
		if (strcmp(word, "[gap]") == 0)
			stack = catalog_add_mark(made->catalog, stack, SOURCE_GAP,
						 REASON_NO_FRAME_POINTER);
		else if (strcmp(word, "[truncated]") == 0)
			stack = catalog_add_mark(made->catalog, stack, SOURCE_TRUNCATED,
						 REASON_NO_UNWIND_INFO);
		else
			stack = catalog_add_frame(made->catalog, stack,
						  add_location(made->catalog, word), source);
	}
	return stack;
}

uint32_t made_thread(struct made_profile *made, const char *comm, uint32_t pid, uint32_t tid)
{
	const uint32_t name = catalog_add_string(made->catalog, comm);

	return catalog_add_thread(made->catalog, &(struct thread){ pid, tid, name, name });
}

uint32_t made_event(struct made_profile *made, const char *name, enum event_unit unit)
{
	return catalog_add_event_type(
		made->catalog,
		&(struct event_type){ catalog_add_string(made->catalog, name), unit });
}

void made_add(struct made_profile *made, const char *frames, unsigned count, struct sample sample)
{
	const struct sample_sink sink = profile_sink(&made->profile);
	struct error err;

	if (frames)
		sample.stack = made_stack(made, frames, SOURCE_CFI);
	if (!sample.thread)
		sample.thread = made_thread(made, "app", 10, 10);
	if (!sample.event_type)
		sample.event_type =
			made_event(made, sample.state == STATE_RUNNING ? "cpu-clock" : "off-cpu",
				   UNIT_NANOSECONDS);
	if (!sample.period)
		sample.period = 1000000;
	while (count--)
		assert_int_equal(sink.take(sink.context, &sample, &err), 0);
}

const struct view *made_view(struct made_profile *made)
{
	struct error err;

	assert_int_equal(
		view_update(made->view, made->catalog, &made->profile, &made->options.view, &err),
		0);
	return made->view;
}

const char *made_report(struct made_profile *made, enum report_format format)
{
	struct error err;
	size_t size;

	free(take_pointer(made->report));

	FILE *stream = open_memstream(&made->report, &size);

	made->options.format = format;
	assert_int_equal(report_write(stream, made->catalog, &made->profile, &made->options, &err),
			 0);
	assert_int_equal(fclose(stream), 0);
	return made->report;
}

uint32_t made_label(const struct view *view, const char *name)
{
	for (uint32_t id = 0; id < view->labels.count; id++)
		if (strcmp(view_label(view, id)->name, name) == 0)
			return id;
	fail_msg("there is no label \"%s\"", name);
	return 0;
}
