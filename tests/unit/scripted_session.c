#include "scripted_session.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "session/session_state.h"

struct queued {
	uint32_t pid;
	const char *stack;
	unsigned count;
};

struct script {
	struct session *session;
	ARRAY(struct queued) queue;
	unsigned renewals;
};

static uint32_t add_named_location(struct catalog *catalog, const char *name)
{
	const bool is_kernel = text_ends_with(name, "_[k]");
	const uint32_t module = catalog_add_module(
		catalog,
		&(struct module){ catalog_add_string(catalog, is_kernel ? "[kernel]" : "/app"),
				  is_kernel ? MODULE_KERNEL : MODULE_UNKNOWN });
	const uint32_t text = catalog_add_text(catalog, name, strlen(name) - (is_kernel ? 4 : 0));
	const uint32_t location = catalog_add_location(
		catalog, &(struct location){ hash_bytes(name, strlen(name)), module });
	const struct source_line line = { catalog_add_function(
		catalog, &(struct function){ text, text, text, module }) };

	if (!catalog_naming(catalog, location))
		catalog_name_location(
			catalog, &(struct naming){ location, NAMED_BY_DEBUG_INFO, .line_count = 1 },
			&line);
	return location;
}

static struct sample make_sample(struct catalog *catalog, const struct queued *queued)
{
	AUTO_FREE char *names = strdup(queued->stack);
	char *rest = names;
	const uint32_t comm = catalog_add_string(catalog, strsep(&rest, ";"));
	const struct event_type cycles = { catalog_add_string(catalog, "cycles") };
	struct sample sample = {
		.time = clock_now(),
		.period = 1000,
		.event_type = catalog_add_event_type(catalog, &cycles),
		.thread = catalog_add_thread(
			catalog, &(struct thread){ queued->pid, queued->pid, comm, comm }),
	};

	while (rest)
		sample.stack = catalog_add_frame(catalog, sample.stack,
						 add_named_location(catalog, strsep(&rest, ";")),
						 SOURCE_CFI);
	return sample;
}

static int read_script(void *self, int timeout_ms, const struct sample_sink *sink,
		       struct error *err)
{
	struct script *script = self;

	(void)timeout_ms;
	array_for_each(queued, &script->queue) {
		const struct sample sample = make_sample(script->session->catalog, queued);

		for (unsigned i = 0; i < queued->count; i++)
			if (sink->take(sink->context, &sample, err) < 0)
				return err->code;
	}
	script->queue.count = 0;
	return !script->session->stop_requested;
}

static void free_script(void *self)
{
	struct script *script = self;

	array_deinit(&script->queue);
	free(script);
}

static bool note_renewal(void *self, struct catalog_import *import)
{
	(void)import;
	((struct script *)self)->renewals++;
	return true;
}

struct session *scripted_session_new(void)
{
	static const struct source_methods methods = { .read = read_script,
						       .free = free_script,
						       .move_to_catalog = note_renewal };
	static const struct symbolizer_options symbols;
	struct session *session = session_new(&symbols, false);
	struct script *script = calloc(1, sizeof(*script));

	if (!session || !script)
		abort();
	script->session = session;
	session->source = script;
	session->methods = &methods;
	session->run.sources = SOURCE_BIT(SOURCE_CFI) | SOURCE_BIT(SOURCE_FP);
	return session;
}

void scripted_session_add(struct session *session, uint32_t pid, const char *stack, unsigned count)
{
	struct script *script = session->source;

	if (!array_push(&script->queue, (struct queued){ pid, stack, count }))
		abort();
}

unsigned scripted_session_renewals(const struct session *session)
{
	return ((const struct script *)session->source)->renewals;
}
