#include "session/perf_source.h"

#include "binary/image_search.h"

void perf_source_deinit(struct perf_source *source)
{
	resolver_free(source->resolver);
	perf_reader_free(source->reader);
}

static struct resolver *new_resolver(struct perf_source *source)
{
	const struct perf_kernel *kernel = perf_reader_kernel(source->reader);

	source->kernel_module = symbolizer_add_recorded_kernel(
		source->session->symbolizer, source->session->catalog, source->run,
		&kernel->build_id, kernel->text_start);
	source->vdso =
		symbolizer_vdso_of(source->session->symbolizer,
				   catalog_module(source->session->catalog, source->kernel_module));
	return resolver_new(&(struct resolver_options){
		session_resolve_context(source->session, source->run, source->kernel_module) });
}

/* False when memory runs out. */
static bool pass_on_kernel_parts(struct perf_source *source)
{
	const struct perf_kernel *kernel = perf_reader_kernel(source->reader);

	while (source->kernel_parts_seen < kernel->parts.count)
		if (!symbolizer_note_kernel_part(source->session->symbolizer, source->kernel_module,
						 &kernel->parts.items[source->kernel_parts_seen++]))
			return false;
	return true;
}

/* perf often stores no build id for it. A 32-bit process has another vDSO, below 4 GB. */
static bool is_unidentified_vdso(const struct event *event)
{
	return event->kind == EVENT_MAPPING && !event->mapping.build_id.size &&
	       event->mapping.end > UINT32_MAX && strcmp(event->mapping.path, VDSO_PATH) == 0;
}

/* No record names the idle task. */
static int name_idle_task(struct perf_source *source, struct error *err)
{
	const struct event naming = { .kind = EVENT_COMM, .comm = "swapper" };

	return resolver_take(source->resolver, &naming, source->sink, err);
}

static int take_event(void *context, const struct event *event, struct error *err)
{
	struct perf_source *source = context;
	struct event identified;

	if (!source->resolver) {
		source->resolver = new_resolver(source);
		if (!source->resolver || name_idle_task(source, err) < 0)
			return error_no_memory(err);
	}
	if (!pass_on_kernel_parts(source))
		return error_no_memory(err);
	if (is_unidentified_vdso(event)) {
		identified = *event;
		identified.mapping.build_id = source->vdso;
		event = &identified;
	}
	return resolver_take(source->resolver, event, source->sink, err);
}

int perf_source_read(struct perf_source *source, const struct sample_sink *sink, struct error *err)
{
	source->sink = sink;
	return perf_reader_read(source->reader, &(struct event_sink){ take_event, source }, err);
}
