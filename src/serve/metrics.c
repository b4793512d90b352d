#include "serve/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"

/* Only counters end in _total. */
static void write_family(FILE *stream, const char *name, const char *help)
{
	fprintf(stream, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_number(FILE *stream, const char *name, uint64_t value, const char *help)
{
	write_family(stream, name, help);
	fprintf(stream, "%s %" PRIu64 "\n", name, value);
}

static void write_seconds(FILE *stream, const char *name, uint64_t time, const char *help)
{
	write_family(stream, name, help);
	fprintf(stream, "%s %" PRIu64 ".%09" PRIu64 "\n", name, time / NS_PER_SECOND,
		time % NS_PER_SECOND);
}

/* The label's value is always the project's own text, and needs no escaping. */
static void write_labelled(FILE *stream, const char *name, const char *label, const char *text,
			   uint64_t value)
{
	fprintf(stream, "%s{%s=\"%s\"} %" PRIu64 "\n", name, label, text, value);
}

static void write_sampling(FILE *stream, const struct vitals *vitals)
{
	const char *incomplete = "lbrstack_incomplete_samples_total";
	const char *sources = "lbrstack_source_samples_total", *losses = "lbrstack_losses_total";

	write_number(stream, "lbrstack_healthy", !vitals_trouble(vitals, clock_now()),
		     "1 if sampling works, as /healthz tells.");
	write_number(stream, "lbrstack_samples_total", vitals->tally.samples, "Samples taken.");
	write_number(stream, "lbrstack_complete_samples_total", vitals->tally.complete,
		     "Samples whose stack has no gap and reaches its root.");
	write_family(stream, incomplete, "The other samples, by why their stack broke.");
	for (int reason = REASON_NONE + 1; reason < REASON_COUNT; reason++)
		write_labelled(stream, incomplete, "reason", break_reason_text(reason)->id,
			       vitals->incomplete[reason]);
	write_family(stream, sources, "Samples that have a frame from each source.");
	for_each_source(source, UNWIND_SOURCES)
		write_labelled(stream, sources, "source", frame_source_name(source),
			       vitals->tally.with_source[source]);
	write_family(stream, losses, "Samples and other records that were lost, by kind.");
	for (int kind = 0; kind <= LOSS_THROTTLED; kind++)
		write_labelled(stream, losses, "kind", loss_kind_name(kind), vitals->losses[kind]);
}

static void write_traffic(FILE *stream, const struct traffic *traffic)
{
	const char *responses = "lbrstack_http_responses_total";
	const char *dropped = "lbrstack_http_dropped_connections_total";

	write_family(stream, responses, "Responses, by status code.");
	for (int status = 0; status < HTTP_STATUS_LIMIT; status++)
		if (traffic->responses[status] || status == 200)
			fprintf(stream, "%s{code=\"%d\"} %" PRIu64 "\n", responses, status,
				traffic->responses[status]);
	write_family(stream, dropped,
		     "Connections that were too slow, or left before their answer.");
	write_labelled(stream, dropped, "reason", "slow", traffic->cut_off);
	write_labelled(stream, dropped, "reason", "abandoned", traffic->abandoned);
	write_number(stream, "lbrstack_http_connections", traffic->connections,
		     "Open connections.");
	write_number(stream, "lbrstack_pending_profiles", traffic->jobs,
		     "Profiles that are being gathered or sent.");
}

/* 0 if unknown. */
static uint64_t resident_bytes(void)
{
	AUTO_FCLOSE FILE *statm = fopen("/proc/self/statm", "re");
	char line[128];
	const char *second = statm && fgets(line, sizeof(line), statm) ? strchr(line, ' ') : NULL;

	return second ? strtoull(second, NULL, 10) * getpagesize() : 0;
}

void metrics_write(FILE *stream, const struct vitals *vitals, const struct traffic *traffic)
{
	const uint64_t resident = resident_bytes();

	write_family(stream, "lbrstack_build_info", "Always 1.");
	write_labelled(stream, "lbrstack_build_info", "version", LBRSTACK_VERSION, 1);
	write_sampling(stream, vitals);
	write_traffic(stream, traffic);
	write_seconds(stream, "process_cpu_seconds_total", clock_read(CLOCK_PROCESS_CPUTIME_ID),
		      "The profiler's own CPU time. Its BPF programs run on the target's time.");
	write_seconds(stream, "process_start_time_seconds", traffic->start_epoch_time,
		      "When the profiler started, since 1970.");
	if (resident)
		write_number(stream, "process_resident_memory_bytes", resident,
			     "The profiler's own resident memory.");
}
