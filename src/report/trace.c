#include "report/trace.h"

#define WAIT_MS 500

struct printer {
	struct session *session;
	FILE *stream;
	const struct trace_format *format;
};

static int print_sample(void *context, const struct sample *sample, struct error *err)
{
	const struct printer *printer = context;
	const bool needs_dwarf = printer->format->lines || !printer->format->no_inline;

	if (session_name(printer->session, needs_dwarf ? NAMED_BY_DEBUG_INFO : NAMED_BY_SYMBOL,
			 err) < 0)
		return err->code;
	trace_text_write(printer->stream, session_catalog(printer->session),
			 session_run(printer->session), sample, printer->format);
	return 0;
}

int trace_run(struct session *session, FILE *stream, const struct trace_format *format,
	      struct error *err)
{
	struct printer printer = { session, stream, format };
	int result;

	do {
		if (session_renew(session, session_renewal_due(session, DEFAULT_CATALOG_ROOM),
				  err) < 0)
			return err->code;
		result = session_read(session, WAIT_MS,
				      &(struct sample_sink){ print_sample, &printer }, err);
		if (fflush(stream) != 0 && errno != EPIPE)
			return error_system(err, -errno, "cannot write the trace");
	} while (result > 0 && !ferror(stream));
	return MIN(result, 0);
}
