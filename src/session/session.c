#include "base/clock.h"
#include "base/log.h"
#include "model/branch_count.h"
#include "session/session_state.h"

#define OLD_CATALOG_AGE (120 * NS_PER_SECOND)
/* Even a small one keeps the files of old processes open. */
#define MAX_CATALOG_AGE (600 * NS_PER_SECOND)

struct session *session_new(const struct symbolizer_options *symbols, bool is_live)
{
	AUTO(session_release) struct session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->catalog = catalog_new();
	session->catalog_start = clock_now();
	session->images = image_store_new(
		&(struct image_store_options){ .sysroot = symbols->sysroot, .is_live = is_live });
	if (session->images)
		session->symbolizer = symbolizer_new(session->images, symbols);
	return session->catalog && session->symbolizer ? take_pointer(session) : NULL;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	if (session->source)
		session->methods->free(session->source);
	symbolizer_free(session->symbolizer);
	image_store_free(session->images);
	catalog_free(session->catalog);
	free(session);
}

/* Counts the samples on their way to the caller. */
struct counting_sink {
	struct session *session;
	const struct sample_sink *next;
};

static int count_sample(void *context, const struct sample *sample, struct error *err)
{
	const struct counting_sink *counter = context;
	struct session *session = counter->session;

	if (session->catalog->out_of_memory)
		return error_no_memory(err);
	tally_add(&session->tally, session->catalog, sample);
	return counter->next->take(counter->next->context, sample, err);
}

int session_read(struct session *session, int timeout_ms, const struct sample_sink *sink,
		 struct error *err)
{
	struct counting_sink counter = { session, sink };

	return session->methods->read(session->source, timeout_ms,
				      &(struct sample_sink){ count_sample, &counter }, err);
}

int session_flush_sleeps(struct session *session, const struct sample_sink *sink, struct error *err)
{
	struct counting_sink counter = { session, sink };

	if (!session->methods->flush_sleeps)
		return 0;
	return session->methods->flush_sleeps(session->source,
					      &(struct sample_sink){ count_sample, &counter }, err);
}

void session_stop(struct session *session)
{
	session->stop_requested = true;
}

void session_interrupt(struct session *session)
{
	session->is_interrupted = session->stop_requested = true;
}

int session_name(struct session *session, enum naming_quality wanted, struct error *err)
{
	return symbolizer_name(session->symbolizer, session->catalog, wanted, err);
}

/*
 * A new catalog costs a pass over the debug information, so a young one only sheds its stacks while
 * that is enough. Most of an old one belongs to processes that are gone, so it gets less room.
 */
enum renewal session_renewal_due(const struct session *session, size_t room)
{
	const uint64_t age = clock_now() - session->catalog_start;
	const size_t bulk = catalog_bulk(session->catalog) - session->branch_bulk;

	if (!session->methods->move_to_catalog)
		return RENEW_NOTHING;
	if (age > MAX_CATALOG_AGE ||
	    (age > OLD_CATALOG_AGE &&
	     (session->has_shed_stacks || bulk > MAX(room, DEFAULT_CATALOG_ROOM) / 10)))
		return RENEW_CATALOG;
	if (bulk <= room)
		return RENEW_NOTHING;
	return session->catalog->frames.count >= bulk / 2 ? RENEW_STACKS : RENEW_CATALOG;
}

int session_renew(struct session *session, enum renewal renewal, struct error *err)
{
	if (renewal == RENEW_NOTHING)
		return 0;

	struct catalog *old = session->catalog;
	AUTO(table_deinit) struct table frames = { 0 };
	AUTO(catalog_import_deinit)
	struct catalog_import import = { old, renewal == RENEW_STACKS ? old : catalog_new() };

	if (!import.to)
		return error_no_memory(err);
	session->has_shed_stacks = renewal == RENEW_STACKS;
	if (renewal == RENEW_STACKS) {
		frames = catalog_take_frames(old);
		import.taken_frames = &frames;
	} else {
		symbolizer_forget(session->symbolizer);
		session->catalog_start = clock_now();
		if (old->branches.count <= MAX_CARRIED_BRANCHES)
			catalog_import_branches(&import);
		session->branch_bulk = catalog_bulk(import.to);
	}

	const bool is_moved = !import.to->out_of_memory &&
			      session->methods->move_to_catalog(session->source, &import);

	session->catalog = import.to;
	if (import.to != old)
		catalog_free(old);
	return is_moved && !session->catalog->out_of_memory ? 0 : error_no_memory(err);
}

struct resolve_context session_resolve_context(struct session *session, struct run *run,
					       uint32_t kernel_module)
{
	return (struct resolve_context){ session->catalog, session->images,
					 symbolizer_as_namer(session->symbolizer), run,
					 kernel_module };
}

struct catalog *session_catalog(const struct session *session)
{
	return session->catalog;
}

struct image_store *session_images(const struct session *session)
{
	return session->images;
}

const struct run *session_run(const struct session *session)
{
	return &session->run;
}

const struct tally *session_tally(const struct session *session)
{
	return &session->tally;
}

void session_log_summary(const struct session *session)
{
	char line[512];

	run_summarize(&session->run, &session->tally, line, sizeof(line));
	log_notice("%s", line);
}

int session_command_status(const struct session *session)
{
	return session->command_status;
}
