/*
 * All that the sampling thread and the HTTP thread share. The lock is held only to copy, so neither
 * ever waits for the other's work, and the sampling thread never touches a socket.
 */
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "model/run.h"
#include "output/pprof_compact.h"

/* A job keeps its place until its answer is sent, which bounds the memory that answers hold. */
#define MAX_JOBS 64

enum job_kind {
	JOB_PPROF,	 /* of the time to come */
	JOB_FLAME_GRAPH, /* of the time that has passed */
};

struct order {
	uint64_t ticket; /* never 0, and never used again */
	enum job_kind kind;
	uint64_t duration;	    /* nanoseconds */
	struct pprof_limits limits; /* zeros, unless the profile is to be compact */
};

struct answer {
	char *body; /* NULL if it could not be made */
	size_t size;
};

struct job {
	struct order order; /* the ticket is 0 in a free place */
	bool is_answered;
	struct answer answer;
};

/* How the sampling is going. */
struct vitals {
	struct tally tally;
	uint64_t incomplete[REASON_COUNT]; /* samples, by the break nearest to the leaf */
	uint64_t losses[LOSS_KIND_COUNT];
	uint64_t last_read, last_sample, last_loss; /* times */
	bool has_ended;
};

struct exchange {
	pthread_mutex_t lock;
	pthread_t sampler;
	int doorbell; /* an eventfd that wakes the HTTP thread */
	uint64_t last_ticket;
	struct job jobs[MAX_JOBS];
	struct vitals vitals;
};

/* Call it on the sampling thread. */
int exchange_init(struct exchange *exchange, struct error *err);
void exchange_deinit(struct exchange *exchange);

/* For the HTTP thread. A job is known by its place; exchange_order returns -1 if none is free. */
int exchange_order(struct exchange *exchange, struct order order);
/* False until the job is answered. The caller then owns the body. */
bool exchange_collect(struct exchange *exchange, int place, struct answer *answer);
/* Frees the place, and so cancels a job that is still under way. */
void exchange_release(struct exchange *exchange, int place);
struct vitals exchange_vitals(struct exchange *exchange);

/* For the sampling thread. */
void exchange_list_orders(struct exchange *exchange, struct order orders[MAX_JOBS]);
/* Takes over the body. */
void exchange_answer(struct exchange *exchange, int place, uint64_t ticket, struct answer answer);
void exchange_publish(struct exchange *exchange, const struct vitals *vitals);
void exchange_ring(const struct exchange *exchange);

/* Closes the memory stream that wrote the answer, and drops the body if any write failed. */
void answer_close(struct answer *answer, FILE *stream);

/* NULL if sampling works. Else what is wrong. */
const char *vitals_trouble(const struct vitals *vitals, uint64_t now);
