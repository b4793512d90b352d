#include "report/trace.h"

#include "analysis/aggregate.h"
#include "base/log.h"
#include "report/report.h"

#define WAIT_MS 500

struct printer {
	struct session *session;
	FILE *stream;
	const struct trace_options *options;
	struct profile gate; /* it stays empty, and only applies the filter's times and CPUs */
	bool has_printed;
};

/* With --locks, as in a report, the waits that are for no lock have to be asked for. */
static bool is_idling(const struct printer *printer, const struct sample *sample)
{
	return !printer->options->filter->event &&
	       catalog_event_type(session_catalog(printer->session), sample->event_type)->unit ==
		       UNIT_IDLE_TIME;
}

static int print_sample(void *context, const struct sample *sample, struct error *err)
{
	struct printer *printer = context;
	const struct trace_format *format = &printer->options->format;
	const struct catalog *catalog = session_catalog(printer->session);
	const bool needs_dwarf = format->lines || !format->no_inline;
	struct sample trimmed = *sample;

	if (!sample->time)
		return error_set(
			err, -ENODATA,
			"folded text has no times, and so no events to trace; `lbrstack report` shows it");
	if (is_idling(printer, sample) || !profile_admit(&printer->gate, &trimmed))
		return 0;
	if (session_name(printer->session, needs_dwarf ? NAMED_BY_DEBUG_INFO : NAMED_BY_SYMBOL,
			 err) < 0)
		return err->code;
	if (!filter_passes_sample(printer->options->filter, catalog, sample))
		return 0;
	trace_text_write(printer->stream, catalog, session_run(printer->session), sample, format);
	printer->has_printed = true;
	return 0;
}

static int explain_silence(const struct printer *printer, struct error *err)
{
	if (printer->has_printed || !session_tally(printer->session)->samples)
		return 0;
	if (report_check_time(&printer->gate, err) < 0)
		return err->code;
	log_notice("no event passes the filters; try with fewer");
	return 0;
}

int trace_run(struct session *session, FILE *stream, const struct trace_options *options,
	      struct error *err)
{
	struct printer printer = { session, stream, options };
	int result;

	profile_init(&printer.gate, session_run(session), options->filter);
	if (!options->is_live && session_read_names_ahead(session, err))
		return err->code;
	do {
		if (options->is_live &&
		    session_renew(session, session_renewal_due(session, DEFAULT_CATALOG_ROOM),
				  err) < 0)
			return err->code;
		result = session_read(session, WAIT_MS,
				      &(struct sample_sink){ print_sample, &printer }, err);
		if (fflush(stream) != 0 && errno != EPIPE)
			return error_system(err, -errno, "cannot write the trace");
	} while (result > 0 && !ferror(stream));
	return result < 0 ? result : explain_silence(&printer, err);
}
