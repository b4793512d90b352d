#include "base/log.h"
#include "session/session_state.h"

struct session *session_new(const struct symbolizer_options *symbols, bool is_live)
{
	AUTO(session_release) struct session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->catalog = catalog_new();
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

int session_renew_catalog(struct session *session, struct error *err)
{
	if (!session->methods->move_to_catalog)
		return error_set(err, -EINVAL, "only a live session can start a new catalog");

	struct catalog *fresh = catalog_new();

	if (!fresh)
		return error_no_memory(err);

	const int result = session->methods->move_to_catalog(session->source, fresh, err);

	catalog_free(session->catalog);
	session->catalog = fresh;
	return result;
}

int session_forget_stacks(struct session *session, struct error *err)
{
	if (!session->methods->forget_stacks)
		return error_set(err, -EINVAL, "only a live session can forget its stacks");
	session->methods->forget_stacks(session->source);
	return session->catalog->out_of_memory ? error_no_memory(err) : 0;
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
