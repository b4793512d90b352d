#include "serve/exchange.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/scope.h"

/* It ends the wait in session_read, and does nothing else. */
#define WAKE_SIGNAL SIGURG
#define PATIENCE (10 * NS_PER_SECOND)

static pthread_mutex_t *lock(struct exchange *exchange)
{
	pthread_mutex_lock(&exchange->lock);
	return &exchange->lock;
}

static void unlock(pthread_mutex_t **held)
{
	pthread_mutex_unlock(*held);
}

/* Holds the lock to the end of the scope. */
#define LOCK(exchange) AUTO(unlock) __attribute__((unused)) pthread_mutex_t *held = lock(exchange)

static void wake_up(int signal_number)
{
	(void)signal_number;
}

int exchange_init(struct exchange *exchange, struct error *err)
{
	*exchange = (struct exchange){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.sampler = pthread_self(),
		.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (exchange->doorbell < 0)
		return error_system(err, -errno, "cannot make an eventfd");
	sigaction(WAKE_SIGNAL, &(struct sigaction){ .sa_handler = wake_up, .sa_flags = SA_RESTART },
		  NULL);
	return 0;
}

void exchange_deinit(struct exchange *exchange)
{
	for (int place = 0; place < MAX_JOBS; place++)
		free(exchange->jobs[place].answer.body);
	scope_close(&exchange->doorbell);
}

int exchange_order(struct exchange *exchange, struct order order)
{
	LOCK(exchange);

	for (int place = 0; place < MAX_JOBS; place++) {
		if (exchange->jobs[place].order.ticket)
			continue;
		order.ticket = ++exchange->last_ticket;
		exchange->jobs[place].order = order;
		pthread_kill(exchange->sampler, WAKE_SIGNAL);
		return place;
	}
	return -1;
}

bool exchange_collect(struct exchange *exchange, int place, struct answer *answer)
{
	LOCK(exchange);
	struct job *job = &exchange->jobs[place];

	*answer = job->answer;
	job->answer = (struct answer){ 0 };
	return job->is_answered || exchange->vitals.has_ended;
}

void exchange_release(struct exchange *exchange, int place)
{
	LOCK(exchange);

	free(exchange->jobs[place].answer.body);
	exchange->jobs[place] = (struct job){ 0 };
}

struct vitals exchange_vitals(struct exchange *exchange)
{
	LOCK(exchange);

	return exchange->vitals;
}

void exchange_list_orders(struct exchange *exchange, struct order orders[MAX_JOBS])
{
	LOCK(exchange);

	for (int place = 0; place < MAX_JOBS; place++) {
		const struct job *job = &exchange->jobs[place];

		orders[place] = job->order;
		if (job->is_answered)
			orders[place].ticket = 0;
	}
}

void exchange_answer(struct exchange *exchange, int place, uint64_t ticket, struct answer answer)
{
	LOCK(exchange);
	struct job *job = &exchange->jobs[place];

	if (job->order.ticket != ticket) {
		free(answer.body);
		return;
	}
	job->is_answered = true;
	job->answer = answer;
	exchange_ring(exchange);
}

void exchange_publish(struct exchange *exchange, const struct vitals *vitals)
{
	LOCK(exchange);

	exchange->vitals = *vitals;
}

void exchange_ring(const struct exchange *exchange)
{
	eventfd_write(exchange->doorbell, 1);
}

void answer_close(struct answer *answer, FILE *stream)
{
	const bool has_failed = ferror(stream);

	if (fclose(stream) == EOF || has_failed)
		free(take_pointer(answer->body));
}

const char *vitals_trouble(const struct vitals *vitals, uint64_t now)
{
	if (vitals->has_ended)
		return "sampling has ended";
	if (!vitals->last_read)
		return "sampling has not started yet";
	if (vitals->last_read + PATIENCE < now)
		return "the samples have not been read for 10 seconds";
	/* A target that is idle gives no samples either, and that is healthy. */
	if (vitals->last_loss && vitals->last_loss + PATIENCE > now &&
	    vitals->last_sample + PATIENCE < vitals->last_loss)
		return "every sample is being lost";
	return NULL;
}
