/* Pairs the two ends of each time that a thread spends off the CPU. */
#pragma once

#include "bpf/sleeps/weight.h"
#include "model/catalog_import.h"
#include "model/event.h"

struct sleeps {
	struct table by_thread;
	struct sleep_filter filter;
	struct ruler ruler;
	uint64_t *unpaired; /* counts the sleeps whose end was lost */
};

void sleeps_init(struct sleeps *sleeps, struct sleep_filter filter, uint64_t *unpaired);
void sleeps_deinit(struct sleeps *sleeps);

/* The sink gets the last sleep, if its end was never reported. */
int sleeps_begin(struct sleeps *sleeps, const struct event *switch_out, const struct sample *sample,
		 const struct sample_sink *sink, struct error *err);

/* The sample of the thread's sleep, to note its waker in, or NULL if it is not asleep. */
struct sample *sleeps_find(struct sleeps *sleeps, uint32_t tid);

int sleeps_end(struct sleeps *sleeps, const struct event *switch_in, const struct sample_sink *sink,
	       struct error *err);

void sleeps_forget_thread(struct sleeps *sleeps, uint32_t tid);

/* Hands over each sleep under way as far as `time`, from which it goes on as a new one. */
int sleeps_flush(struct sleeps *sleeps, uint64_t time, const struct sample_sink *sink,
		 struct error *err);

/* False when memory runs out. */
bool sleeps_move(struct sleeps *sleeps, struct catalog_import *import);
