/* Joins a capture to the resolver, and hands the rules that the resolver builds back to BPF. */
#include <limits.h>

#include "base/clock.h"
#include "capture/capture.h"
#include "resolve/resolver.h"
#include "session/session_state.h"

/* How much code has its rules built before attaching. The rest is built when a stack needs it. */
#define ATTACH_CODE_BUDGET (48 << 20)
/* The same for new mappings: enough for the vDSO. */
#define REMAP_CODE_BUDGET (16 << 10)

/* How long a command has to end by itself. A signal to the whole group has reached it too. */
#define PATIENCE_MS 100
#define PATIENCE_AFTER_CTRL_C_MS 10000

struct live {
	struct session *session;
	struct capture *capture;
	struct rule_loader *loader;	 /* NULL without BPF */
	struct runtime_loader *runtimes; /* NULL unless their frames are read */
	struct resolver *resolver;
	struct resolver_observer observer;
	const struct sample_sink *sink;
	bool is_started, has_ended;
	id_list remapped; /* processes whose mappings have changed in this read */
	id_list unknown;  /* processes that ran code of which no mapping was reported */
	uint64_t next_rescan;
};

static int note_lag(void *context, const struct process *process, struct stack_outcome outcome,
		    struct error *err)
{
	struct live *live = context;

	if (live->loader)
		rule_loader_load(live->loader, process, outcome.ended_outside_code);
	if (outcome.is_leaf_unmapped && !id_list_has(&live->unknown, process->pid) &&
	    !array_push(&live->unknown, process->pid))
		return error_no_memory(err);
	return 0;
}

static void note_process_gone(void *context, uint32_t pid)
{
	const struct live *live = context;

	if (live->loader)
		rule_loader_unload(live->loader, pid);
	if (live->runtimes)
		runtime_loader_unload(live->runtimes, pid);
}

static void note_code_gone(void *context, const struct code *code)
{
	const struct live *live = context;

	if (live->loader)
		rule_loader_unload_code(live->loader, code);
	if (live->runtimes)
		runtime_loader_unload_code(live->runtimes, code);
}

static void note_runtime_ready(void *context, const struct runtime_host *host)
{
	const struct live *live = context;

	if (live->runtimes)
		runtime_loader_load(live->runtimes, host);
}

/* Most processes of a whole system are never sampled, so those are loaded only on demand. */
static bool is_loaded_eagerly(const struct live *live, uint32_t pid)
{
	return live->loader && live->session->run.sources &&
	       (!capture_is_system_wide(live->capture) ||
		rule_loader_has_process(live->loader, pid));
}

static int take_event(void *context, const struct event *event, struct error *err)
{
	struct live *live = context;

	if (event->kind == EVENT_MAPPING && is_loaded_eagerly(live, event->pid) &&
	    !id_list_has(&live->remapped, event->pid) && !array_push(&live->remapped, event->pid))
		return error_no_memory(err);
	return resolver_take(live->resolver, event, live->sink, err);
}

static void load_remapped(struct live *live, uint64_t code_budget)
{
	array_for_each(pid, &live->remapped) {
		const struct process *process =
			process_table_find(resolver_processes(live->resolver), *pid);

		if (!process)
			continue;
		array_for_each(mapping, &process->mappings) {
			if (mapping->code->has_rules || mapping->end - mapping->start > code_budget)
				continue;
			code_budget -= mapping->end - mapping->start;
			code_rules(mapping->code);
		}
		rule_loader_load(live->loader, process, false);
	}
	live->remapped.count = 0;
}

/* Makes up for sideband records that were lost. */
static int rescan_unknown(struct live *live, struct error *err)
{
	const uint64_t now = live->session->run.end_time;

	if (!live->unknown.count || now < live->next_rescan)
		return 0;
	live->next_rescan = now + 100 * NS_PER_MS;
	while (live->unknown.count) {
		const uint32_t pid = live->unknown.items[--live->unknown.count];
		const int result =
			procfs_describe(pid, now, &(struct event_sink){ take_event, live }, err);

		if (result == -ENOMEM)
			return result;
		if (result > 0)
			resolver_note_rescan(live->resolver, pid, clock_now());
	}
	return 0;
}

static const struct image *prepare_code(struct live *live, const char *path)
{
	const struct code *code = resolver_prepare_file(live->resolver, path);

	if (code && live->loader)
		rule_loader_load_code(live->loader, code);
	return code ? code->binary->image : NULL;
}

/* musl's loader is also its C library, and glibc's listing of a program has neither. */
static void prepare_file(void *context, const char *path)
{
	const struct image *image = prepare_code(context, path);
	char loader[PATH_MAX];

	if (image && image_interpreter(image) && realpath(image_interpreter(image), loader))
		prepare_code(context, loader);
}

/* Reading kallsyms takes a while, and the first sample in the kernel would have to wait for it. */
static int read_kernel_names(struct live *live, struct error *err)
{
	struct session *session = live->session;
	const uint32_t kernel =
		symbolizer_add_running_kernel(session->symbolizer, session->catalog);

	catalog_add_location(session->catalog,
			     &(struct location){ .address = UINT64_MAX, .module = kernel });
	return session_name(session, NAMED_BY_SYMBOL, err);
}

static int start(struct live *live, const struct event_sink *events, struct error *err)
{
	live->is_started = true;
	if (capture_samples_kernel(live->capture) && read_kernel_names(live, err) < 0)
		return err->code;
	capture_list_files(live->capture, prepare_file, live);
	if (capture_describe_targets(live->capture, events, err) < 0)
		return err->code;
	load_remapped(live, ATTACH_CODE_BUDGET);
	return capture_start(live->capture, events, err);
}

static int flush_sleeps(void *self, const struct sample_sink *sink, struct error *err)
{
	struct live *live = self;

	live->sink = sink;
	if (live->is_started &&
	    capture_describe_sleeps(live->capture, &(struct event_sink){ take_event, live }, err) <
		    0)
		return err->code;
	return resolver_flush_sleeps(live->resolver, live->session->run.end_time, sink, err);
}

static int read_live(void *self, int timeout_ms, const struct sample_sink *sink, struct error *err)
{
	struct live *live = self;
	struct session *session = live->session;
	const struct event_sink events = { take_event, live };

	if (live->has_ended)
		return 0;
	live->sink = sink;
	if (!live->is_started && start(live, &events, err) < 0)
		return err->code;

	const int result =
		capture_read(live->capture, timeout_ms, &session->stop_requested, &events, err);

	if (result > 0) {
		if (rescan_unknown(live, err) < 0)
			return err->code;
		load_remapped(live, REMAP_CODE_BUDGET);
		if (live->loader)
			rule_loader_update(live->loader, resolver_processes(live->resolver));
		resolver_tidy(live->resolver, session->run.end_time);
		return result;
	}
	live->has_ended = true;
	/* Ending the command would wake its threads. */
	if (result < 0 || flush_sleeps(live, sink, err) < 0)
		return err->code;
	session->command_status = capture_end_command(
		live->capture, session->is_interrupted ? PATIENCE_AFTER_CTRL_C_MS : PATIENCE_MS);
	return 0;
}

static bool move_to_catalog(void *self, struct catalog_import *import)
{
	const struct live *live = self;
	const uint32_t kernel =
		symbolizer_add_running_kernel(live->session->symbolizer, import->to);

	return resolver_move(live->resolver, import, kernel) &&
	       capture_use_catalog(live->capture, import->to);
}

static void free_live(void *self)
{
	struct live *live = self;

	capture_free(live->capture);
	resolver_free(live->resolver);
	array_deinit(&live->remapped);
	array_deinit(&live->unknown);
	free(live);
}

static const struct source_methods live_methods = { read_live, free_live, flush_sleeps,
						    move_to_catalog };

int session_open_live(const struct capture_options *capture,
		      const struct symbolizer_options *symbols, struct session **opened,
		      struct error *err)
{
	AUTO(session_release) struct session *session = session_new(symbols, true);
	struct live *live = session ? calloc(1, sizeof(*live)) : NULL;

	if (!live)
		return error_no_memory(err);
	session->methods = &live_methods;
	session->source = live;
	live->session = session;
	live->observer = (struct resolver_observer){ note_lag, note_process_gone, note_code_gone,
						     note_runtime_ready, live };
	if (capture_open(capture, &session->run, &live->capture, err) < 0)
		return err->code;
	live->loader = capture_rule_loader(live->capture);
	live->runtimes = capture_runtime_loader(live->capture);

	const uint32_t kernel =
		symbolizer_add_running_kernel(session->symbolizer, session->catalog);
	struct resolver_options options = { session_resolve_context(session, &session->run, kernel),
					    capture->sleeps, &live->observer };

	options.context.is_live = true;
	live->resolver = resolver_new(&options);
	if (!live->resolver || !capture_use_catalog(live->capture, session->catalog))
		return error_no_memory(err);
	*opened = take_pointer(session);
	return 0;
}
