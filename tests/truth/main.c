/*
 * truth [-alm] [-n STOPS] COMMAND...: holds lbrstack's stacks against the true ones.
 *   -a  step through every instruction
 *   -l  start in the loader, which is the same in every program
 *   -m  print marked stacks too
 *
 * A thread leaves the CPU at each ptrace stop, so an off-CPU capture samples it right there. The
 * stacks thus come from the whole product: BPF's walk, the walk of copies, and the checks.
 */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "judge.h"
#include "session/session.h"

#define STOPS_PER_READ 100

struct sightings {
	struct session *session;
	ARRAY(struct sighting) list;
};

static int take_sample(void *context, const struct sample *sample, struct error *err)
{
	struct sightings *seen = context;
	const struct thread *thread =
		catalog_thread(session_catalog(seen->session), sample->thread);

	if (sample->state != STATE_BLOCKED ||
	    array_push(&seen->list,
		       (struct sighting){ sample->time, (pid_t)thread->tid, sample->stack }))
		return 0;
	return error_no_memory(err);
}

/* Waking a thread on another CPU costs more than the rest of a step. */
static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static int watch(struct tracer *tracer, size_t max_stops, struct sightings *seen, struct error *err)
{
	/* The shadow stack has no interpreted frames, and single steps stop the LBR. */
	static struct capture_options capture = { .mode = MODE_OFF_CPU,
						  .sources = SOURCE_BIT(SOURCE_FP) |
							     SOURCE_BIT(SOURCE_CFI) |
							     SOURCE_BIT(SOURCE_CODE),
						  .buffer_size = 8 << 20 };
	static const struct symbolizer_options symbols;
	const struct sample_sink sink = { take_sample, seen };

	if (!array_push(&capture.target.pids, tracer->pid))
		return error_no_memory(err);
	if (session_open_live(&capture, &symbols, &seen->session, err) < 0 ||
	    session_read(seen->session, 0, &sink, err) < 0)
		return err->code;
	tracer_release(tracer);
	for (unsigned turn = 1; tracer->stops.count < max_stops && tracer_advance(tracer); turn++)
		if (turn % STOPS_PER_READ == 0 && session_read(seen->session, 0, &sink, err) < 0)
			return err->code;
	session_stop(seen->session);
	if (session_read(seen->session, 0, &sink, err) < 0)
		return err->code;
	return session_name(seen->session, NAMED_BY_SYMBOL, err);
}

int main(int argc, char **argv)
{
	static struct tracer tracer;
	static struct sightings seen;
	size_t max_stops = SIZE_MAX;
	bool prints_marked = false;
	struct error err;

	for (int option; (option = getopt(argc, argv, "+almn:")) != -1;) {
		if (option == '?')
			return 2;
		tracer.steps_everything |= option == 'a';
		tracer.steps_loader |= option == 'l';
		prints_marked |= option == 'm';
		max_stops = option == 'n' ? strtoul(optarg, NULL, 10) : max_stops;
	}
	stay_on_this_cpu();
	if (optind == argc || !tracer_start(&tracer, argv + optind)) {
		fputs("truth: cannot start the command\n", stderr);
		return 2;
	}

	const int result = watch(&tracer, max_stops, &seen, &err);

	tracer_kill(&tracer);
	if (result < 0) {
		fprintf(stderr, "truth: %s\n", err.message);
		return 2;
	}

	const struct score score = judge_stops(&tracer, seen.list.items, seen.list.count,
					       session_catalog(seen.session), prints_marked);

	printf("exact=%lu marked=%lu wrong=%lu unjudged=%lu places=%lu threads=%u signals=%u jumps=%u\n",
	       score.exact, score.marked, score.wrong, score.unjudged, score.places,
	       tracer.thread_count, tracer.signal_count, tracer.landing_count);
	return score.wrong != 0;
}
