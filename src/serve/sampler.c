#include "serve/sampler.h"

#include "base/clock.h"
#include "base/log.h"
#include "session/history.h"

#define LONGEST_WAIT NS_PER_SECOND
#define TIDYING_INTERVAL (2 * NS_PER_SECOND)

/* The progress of the job in the same place of the exchange. */
struct task {
	struct order order;
	struct span span;		  /* `until` is 0 while it gathers */
	uint64_t losses[LOSS_KIND_COUNT]; /* so far; when it has gathered, those meanwhile */
};

struct sampler {
	const struct sampler_options *options;
	struct exchange *exchange;
	struct history history;
	struct vitals vitals;
	struct task tasks[MAX_JOBS];
	uint64_t next_tidying;
};

static int count_break(void *context, const struct sample *sample, struct error *err)
{
	struct sampler *sampler = context;
	const struct catalog *catalog = session_catalog(sampler->history.session);
	const struct frame *frame = catalog_frame(catalog, sample->stack);

	(void)err;
	if (catalog_stack_is_complete(catalog, sample->stack))
		return 0;
	while (!frame_source_is_mark(frame->source))
		frame = catalog_frame(catalog, frame->caller);
	sampler->vitals.incomplete[frame->reason ? frame->reason : REASON_NOT_RECORDED]++;
	return 0;
}

static void publish_vitals(struct sampler *sampler)
{
	const struct run *run = session_run(sampler->history.session);
	const struct tally *tally = session_tally(sampler->history.session);
	struct vitals *vitals = &sampler->vitals;

	vitals->last_read = clock_now();
	if (tally->samples != vitals->tally.samples || !vitals->last_sample)
		vitals->last_sample = vitals->last_read;
	if (memcmp(run->losses, vitals->losses, (LOSS_NO_MEMORY + 1) * sizeof(*run->losses)) != 0)
		vitals->last_loss = vitals->last_read;
	vitals->tally = *tally;
	memcpy(vitals->losses, run->losses, sizeof(vitals->losses));
	exchange_publish(sampler->exchange, vitals);
}

static bool is_gathering(const struct task *task)
{
	return task->order.ticket && !task->span.until;
}

static uint64_t due_time(const struct task *task)
{
	return task->span.until ? 0 : task->span.from + task->order.duration;
}

static void start_task(struct sampler *sampler, struct task *task, uint64_t cut)
{
	const uint64_t window = sampler->options->window, asked = task->order.duration;

	if (task->order.kind == JOB_PPROF)
		task->span.from = cut;
	else
		task->span =
			(struct span){ cut - MIN(cut, asked ? MIN(asked, window) : window), cut };
	memcpy(task->losses, sampler->vitals.losses, sizeof(task->losses));
}

static void end_task(const struct sampler *sampler, struct task *task, uint64_t cut)
{
	task->span.until = cut;
	for (int kind = 0; kind < LOSS_KIND_COUNT; kind++)
		task->losses[kind] = sampler->vitals.losses[kind] - task->losses[kind];
}

/* Starts the new jobs, drops the cancelled ones and ends those that are due, all at one cut. */
static int follow_orders(struct sampler *sampler, bool is_last, struct error *err)
{
	const uint64_t now = clock_now();
	struct order orders[MAX_JOBS];
	uint64_t cut = 0;

	exchange_list_orders(sampler->exchange, orders);
	for (int place = 0; place < MAX_JOBS; place++) {
		struct task *task = &sampler->tasks[place];
		const bool is_new = orders[place].ticket != task->order.ticket;

		if (is_new)
			*task = (struct task){ orders[place] };
		if (!is_gathering(task) || (!is_new && !is_last && now < due_time(task)))
			continue;

		const int result = cut ? 0 : history_cut(&sampler->history, &cut, err);

		if (result < 0)
			return result;
		if (is_new)
			start_task(sampler, task, cut);
		if (is_gathering(task) && (!is_new || is_last))
			end_task(sampler, task, cut);
	}
	return 0;
}

static int write_profile(struct sampler *sampler, const struct task *task, FILE *stream,
			 struct error *err)
{
	struct history *history = &sampler->history;
	struct report_options options = {
		.format = task->order.kind == JOB_PPROF ? FORMAT_PPROF : FORMAT_HTML,
		.view = sampler->options->view,
		.compact = task->order.limits,
		.is_quiet = true,
	};
	const int result = session_name(history->session, sampler->options->naming, err);

	if (result < 0)
		return result;
	/* As with Go's own profiles, pprof then opens on time rather than on samples. */
	if (task->order.kind == JOB_PPROF)
		options.view.weighing = WEIGH_PERIOD;
	history_select(history, (struct span){ MIN(MAX(task->span.from, history->whole_since),
						   task->span.until),
					       task->span.until });

	struct run run = history_run(history);
	struct profile profile = history->profile;

	memcpy(run.losses, task->losses, sizeof(run.losses));
	profile.run = &run;
	profile.filter = NULL; /* its times count from the server's start, not from this run's */
	return report_write(stream, session_catalog(history->session), &profile, &options, err);
}

/* Makes the profile that was ordered first, of those that are due. False if none is. */
static bool answer_one(struct sampler *sampler)
{
	struct task *task = NULL;

	for (struct task *at = sampler->tasks; at < sampler->tasks + MAX_JOBS; at++)
		if (at->span.until && (!task || at->order.ticket < task->order.ticket))
			task = at;
	if (!task)
		return false;

	struct error err;
	struct answer answer = { 0 };
	FILE *stream = open_memstream(&answer.body, &answer.size);
	const int result =
		stream ? write_profile(sampler, task, stream, &err) : error_no_memory(&err);

	if (stream)
		answer_close(&answer, stream);
	if (result < 0)
		free(take_pointer(answer.body));
	if (!answer.body)
		log_notice("cannot make a profile: %s", result < 0 ? err.message : "out of memory");
	exchange_answer(sampler->exchange, task - sampler->tasks, task->order.ticket, answer);
	*task = (struct task){ 0 };
	return true;
}

/* Names what is new, while its process still lives, and forgets what nobody can ask for. */
static int tidy(struct sampler *sampler, struct error *err)
{
	struct history *history = &sampler->history;
	uint64_t cut;
	int result = history_cut(history, &cut, err);
	uint64_t oldest = cut - MIN(cut, sampler->options->window);

	sampler->next_tidying = cut + TIDYING_INTERVAL;
	for (const struct task *task = sampler->tasks; task < sampler->tasks + MAX_JOBS; task++)
		if (task->order.ticket)
			oldest = MIN(oldest, task->span.from);
	if (result >= 0)
		result = session_name(history->session, sampler->options->naming, err);
	return result < 0 ? result : history_forget(history, oldest, (struct span){ 0 }, err);
}

static int wait_ms(const struct sampler *sampler)
{
	const uint64_t now = clock_now();
	uint64_t until = sampler->vitals.last_read ? now + LONGEST_WAIT : now;
	struct order orders[MAX_JOBS];

	/* The signal of an order that came during the last turn has been spent. */
	exchange_list_orders(sampler->exchange, orders);
	for (int place = 0; place < MAX_JOBS; place++) {
		const struct task *task = &sampler->tasks[place];

		if (orders[place].ticket != task->order.ticket)
			return 0;
		if (task->order.ticket)
			until = MIN(until, due_time(task));
	}
	return until > now ? (until - now) / NS_PER_MS + 1 : 0;
}

/* Returns 1 if the session goes on. The buffers are read between any two profiles. */
static int take_turn(struct sampler *sampler, struct error *err)
{
	const int goes_on = history_read(&sampler->history, wait_ms(sampler), err);

	if (goes_on < 0)
		return goes_on;
	publish_vitals(sampler);

	int result = follow_orders(sampler, !goes_on, err);

	if (result >= 0 && goes_on && clock_now() >= sampler->next_tidying)
		result = tidy(sampler, err);
	if (result < 0)
		return result;
	while (answer_one(sampler) && !goes_on)
		;
	return goes_on;
}

int sampler_run(struct session *session, const struct sampler_options *options,
		struct exchange *exchange, struct error *err)
{
	struct sampler sampler = { options, exchange };
	int result;

	history_init(&sampler.history, session, &options->view.filter);
	sampler.history.observer = (struct sample_sink){ count_break, &sampler };
	do
		result = take_turn(&sampler, err);
	while (result > 0);
	sampler.vitals.has_ended = true;
	exchange_publish(exchange, &sampler.vitals);
	history_deinit(&sampler.history);
	return result;
}
