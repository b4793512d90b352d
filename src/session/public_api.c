/* The public C API: an iterator over a session's samples, and over each sample's frames. */
#include "lbrstack/lbrstack.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "session/session.h"

#define READ_TIMEOUT_MS 100

/* Each naming reads the DWARF anew, so a file's samples wait until there are many. */
#define LARGE_BATCH (1 << 16)
#define BATCH_PATIENCE NS_PER_SECOND

_Static_assert(LBRSTACK_SOURCE_LBR == SOURCE_BIT(SOURCE_LBR) &&
		       LBRSTACK_SOURCE_RUNTIME == SOURCE_BIT(SOURCE_COUNT - 1),
	       "a public source is the SOURCE_BIT of an internal one");
_Static_assert((int)LBRSTACK_MODE_WALL == (int)MODE_WALL, "public modes equal internal ones");

struct lbrstack_session {
	struct session *inner;
	struct capture_options capture;
	struct symbolizer_options symbols;
	enum naming_quality naming;
	bool is_live, has_ended;

	ARRAY(struct sample) batch;
	size_t next_sample;
	uint32_t next_frame, next_line;

	struct lbrstack_sample sample;
	struct lbrstack_frame frame;
	struct lbrstack_totals totals;
};

static _Thread_local struct error last_error;

/* A caller may have been built with an older header, or a newer one whose additions it left 0. */
static int copy_options(void *known, size_t known_size, const void *given)
{
	const size_t size = given ? *(const size_t *)given : 0;

	memset(known, 0, known_size);
	if (!given)
		return 0;
	if (size < sizeof(size_t))
		return error_usage(&last_error, "set the options' `size` to their sizeof");
	for (size_t i = known_size; i < size; i++)
		if (((const char *)given)[i])
			return error_set(&last_error, -E2BIG,
					 "the options need a newer liblbrstack than %s",
					 LBRSTACK_VERSION);
	memcpy(known, given, MIN(size, known_size));
	return 0;
}

static size_t list_length(const char *const *list)
{
	size_t length = 0;

	while (list && list[length])
		length++;
	return length;
}

static int check_capture(const struct lbrstack_capture_options *options)
{
	const int targets = (options->all || options->command) + !!options->pid_count +
			    !!options->comm + !!options->cgroup;

	if (targets != 1)
		return error_usage(&last_error,
				   "give one target: a command, pids, a comm, a cgroup or all");
	if ((options->command && !options->command[0]) || (options->pid_count && !options->pids))
		return error_usage(&last_error, "the command, or the list of pids, is empty");
	if (options->cpus && !options->all)
		return error_usage(&last_error, "`cpus` goes with `all`");
	if (options->frequency && options->period)
		return error_usage(&last_error, "give a frequency or a period, not both");
	if ((unsigned)options->mode > LBRSTACK_MODE_WALL)
		return error_usage(&last_error, "there is no mode %d", options->mode);
	if (options->unwind & ~UNWIND_SOURCES)
		return error_usage(&last_error,
				   "`unwind` takes only LBR, FP, CFI, STITCH, CODE and RUNTIME");
	return 0;
}

/* The session only reads its lists, so they can stay the caller's. */
static struct capture_options convert_capture(const struct lbrstack_capture_options *options)
{
	return (struct capture_options){
		.target.command = options->command,
		.target.pids = { (uint32_t *)options->pids, options->pid_count },
		.target.comm = options->comm,
		.target.cgroup = options->cgroup,
		.target.all = options->all,
		.target.cpus = options->cpus,
		.duration = options->duration_ns,
		.mode = (enum run_mode)options->mode,
		.events = { (const char **)options->events, list_length(options->events) },
		.probes = { (const char **)options->probes, list_length(options->probes) },
		.frequency = options->frequency,
		.period = options->period,
		.sources = options->unwind,
	};
}

/* NULL leaves the cause in last_error. */
static struct lbrstack_session *new_session(const struct lbrstack_symbol_options *symbols)
{
	struct lbrstack_symbol_options options;

	if (copy_options(&options, sizeof(options), symbols))
		return NULL;

	struct lbrstack_session *session = calloc(1, sizeof(*session));

	if (!session) {
		error_no_memory(&last_error);
		return NULL;
	}
	session->naming = options.debug_info ? NAMED_BY_DEBUG_INFO : NAMED_BY_SYMBOL;
	session->symbols = (struct symbolizer_options){ .sysroot = options.sysroot,
							.debug_dirs = options.debug_dirs,
							.use_debuginfod = options.debuginfod };
	return session;
}

int lbrstack_open_live(const struct lbrstack_capture_options *capture,
		       const struct lbrstack_symbol_options *symbols,
		       struct lbrstack_session **session)
{
	struct lbrstack_capture_options options;

	*session = NULL;
	if (copy_options(&options, sizeof(options), capture) || check_capture(&options))
		return last_error.code;

	AUTO_FREE struct lbrstack_session *opened = new_session(symbols);

	if (!opened)
		return last_error.code;
	opened->is_live = true;
	opened->capture = convert_capture(&options);
	if (session_open_live(&opened->capture, &opened->symbols, &opened->inner, &last_error))
		return last_error.code;
	*session = take_pointer(opened);
	return 0;
}

int lbrstack_open_files(const char *const *paths, const struct lbrstack_symbol_options *symbols,
			struct lbrstack_session **session)
{
	const size_t count = list_length(paths);

	*session = NULL;
	if (!count)
		return error_usage(&last_error, "give at least one file");

	AUTO_FREE struct lbrstack_session *opened = new_session(symbols);

	if (!opened ||
	    session_open_files(paths, count, &opened->symbols, &opened->inner, &last_error))
		return last_error.code;
	if (session_read_names_ahead(opened->inner, &last_error)) {
		session_free(opened->inner);
		return last_error.code;
	}
	*session = take_pointer(opened);
	return 0;
}

void lbrstack_close(struct lbrstack_session *session)
{
	if (!session)
		return;
	session_free(session->inner);
	array_deinit(&session->batch);
	free(session);
}

static int add_to_batch(void *context, const struct sample *sample, struct error *err)
{
	struct lbrstack_session *session = context;

	return array_push(&session->batch, *sample) ? 0 : error_no_memory(err);
}

/* Returns as session_read does. */
static int fill_batch(struct lbrstack_session *session, int timeout_ms)
{
	const struct sample_sink sink = { add_to_batch, session };
	const bool wants_many = !session->is_live && session->naming == NAMED_BY_DEBUG_INFO;
	const uint64_t deadline = clock_now() + BATCH_PATIENCE;
	int more;

	do
		more = session_read(session->inner, timeout_ms, &sink, &last_error);
	while (more > 0 && wants_many && session->batch.count < LARGE_BATCH &&
	       clock_now() < deadline);
	return more;
}

static int read_batch(struct lbrstack_session *session, int timeout_ms)
{
	const enum renewal due = session_renewal_due(session->inner, DEFAULT_CATALOG_ROOM);

	session->batch.count = session->next_sample = 0;
	if (session_renew(session->inner, due, &last_error))
		return last_error.code;

	const int more = fill_batch(session, timeout_ms);

	session->has_ended = more <= 0;
	if (more < 0 || session_name(session->inner, session->naming, &last_error)) {
		session->batch.count = 0;
		return last_error.code;
	}
	return 0;
}

/* Returns as lbrstack_next_sample does. */
static int wait_for_sample(struct lbrstack_session *session, int timeout_ms)
{
	const bool has_deadline = session->is_live && timeout_ms >= 0;
	const int64_t deadline = (int64_t)(clock_now() / NS_PER_MS) + timeout_ms;

	for (bool has_read = false; session->next_sample == session->batch.count; has_read = true) {
		const int64_t left =
			has_deadline ? deadline - (int64_t)(clock_now() / NS_PER_MS) : INT64_MAX;

		if (session->has_ended)
			return 0;
		if (has_read && left <= 0)
			return error_set(&last_error, -EAGAIN, "no sample came in time");
		if (read_batch(session, MIN(MAX(left, 0), READ_TIMEOUT_MS)))
			return last_error.code;
	}
	return 1;
}

int lbrstack_next_sample(struct lbrstack_session *session, int timeout_ms,
			 const struct lbrstack_sample **sample)
{
	*sample = NULL;
	session->next_frame = session->next_line = 0;

	const int status = wait_for_sample(session, timeout_ms);

	if (status <= 0)
		return status;

	const struct catalog *catalog = session_catalog(session->inner);
	const struct sample *next = &session->batch.items[session->next_sample++];
	const struct thread *thread = catalog_thread(catalog, next->thread);

	session->next_frame = next->stack;
	session->sample = (struct lbrstack_sample){
		.time_ns = next->time,
		.period = next->period,
		.count = sample_count(next),
		.event = catalog_string(catalog,
					catalog_event_type(catalog, next->event_type)->name),
		.comm = catalog_string(catalog, thread->comm),
		.pid = thread->pid,
		.tid = thread->tid,
		.cpu = next->cpu,
		.is_off_cpu = next->state != STATE_RUNNING,
		.is_complete = catalog_stack_is_complete(catalog, next->stack),
	};
	*sample = &session->sample;
	return 1;
}

static struct lbrstack_frame describe_mark(const struct frame *mark)
{
	return (struct lbrstack_frame){
		.function = mark->source == SOURCE_GAP ? "[gap]" : "[truncated]",
		.library = "",
		.file = "",
		.reason = break_reason_text(mark->reason)->id,
		.source = SOURCE_BIT(mark->source),
	};
}

static struct lbrstack_frame describe_line(const struct catalog *catalog, const struct frame *frame,
					   uint32_t index)
{
	const struct location *location = catalog_location(catalog, frame->location);
	const struct naming *naming = catalog_naming(catalog, frame->location);
	const struct source_line *line = &catalog->lines.items[naming->first_line + index];
	const struct module *library =
		catalog_module(catalog, catalog_library(catalog, frame->location));

	return (struct lbrstack_frame){
		.function =
			catalog_string(catalog, catalog_function(catalog, line->function)->name),
		.library = catalog_string(catalog, library->path),
		.file = catalog_string(catalog, line->file),
		.reason = "",
		.address = location->address,
		.line = line->line,
		.source = SOURCE_BIT(frame->source),
		.is_inlined = index + 1 < naming->line_count,
	};
}

const struct lbrstack_frame *lbrstack_next_frame(struct lbrstack_session *session)
{
	if (!session->next_frame)
		return NULL;

	const struct catalog *catalog = session_catalog(session->inner);
	const struct frame *frame = catalog_frame(catalog, session->next_frame);

	session->frame = frame_source_is_mark(frame->source)
				 ? describe_mark(frame)
				 : describe_line(catalog, frame, session->next_line++);
	if (!session->frame.is_inlined) {
		session->next_frame = frame->caller;
		session->next_line = 0;
	}
	return &session->frame;
}

void lbrstack_stop(struct lbrstack_session *session)
{
	session_stop(session->inner);
}

const struct lbrstack_totals *lbrstack_get_totals(struct lbrstack_session *session)
{
	const struct tally *tally = session_tally(session->inner);

	session->totals = (struct lbrstack_totals){
		.samples = tally->samples,
		.complete = tally->complete,
		.lost = run_lost_samples(session_run(session->inner)),
		.command_status = session_command_status(session->inner),
	};
	return &session->totals;
}

const char *lbrstack_last_error(void)
{
	return last_error.message;
}

void lbrstack_set_notice_handler(void (*handler)(void *context, const char *line), void *context)
{
	log_redirect(handler, context);
}

const char *lbrstack_version(void)
{
	return LBRSTACK_VERSION;
}
