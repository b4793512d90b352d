#include "output/trace_text.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/clock_text.h"

struct tracer {
	FILE *stream;
	const struct catalog *catalog;
	const struct trace_format *format;
};

static void write_string(const struct tracer *tracer, uint32_t id)
{
	text_write(tracer->stream, catalog_string(tracer->catalog, id), "");
}

static void write_thread(const struct tracer *tracer, uint32_t id)
{
	const struct thread *thread = catalog_thread(tracer->catalog, id);

	write_string(tracer, thread->comm);
	if (thread->tid)
		fprintf(tracer->stream, " %u/%u", thread->pid, thread->tid);
}

static void write_line(const struct tracer *tracer, const struct source_line *line,
		       const char *source)
{
	const struct function *function = catalog_function(tracer->catalog, line->function);

	fprintf(tracer->stream, "    %-6s ", source);
	write_string(tracer, tracer->format->full_names ? function->full_name : function->name);
	if (tracer->format->lines && line->file) {
		fputs(" at ", tracer->stream);
		write_string(tracer, line->file);
		fprintf(tracer->stream, ":%u", line->line);
	}
	fputs(" (", tracer->stream);
	text_write(tracer->stream, catalog_module_name(tracer->catalog, function->module), "");
	fputs(")\n", tracer->stream);
}

static void write_stack(const struct tracer *tracer, uint32_t stack)
{
	const struct catalog *catalog = tracer->catalog;
	const struct frame *leaf = catalog_frame(catalog, stack);

	for (const struct frame *frame; stack; stack = frame->caller) {
		frame = catalog_frame(catalog, stack);
		if (choice_hides_frame(tracer->format->frames, catalog, frame) ||
		    frame_set_hides(tracer->format->frame_set, catalog, frame, leaf))
			continue;

		const struct naming *naming = catalog_naming(catalog, frame->location);

		if (frame_source_is_mark(frame->source))
			fprintf(tracer->stream, "           [%s] %s\n",
				frame_source_name(frame->source),
				break_reason_text(frame->reason)->cause);
		for (uint32_t i = 0; naming && i < naming->line_count; i++) {
			const bool is_inline = i + 1 < naming->line_count;

			if (!is_inline || !tracer->format->no_inline)
				write_line(tracer, &catalog->lines.items[naming->first_line + i],
					   is_inline ? "inline" : frame_source_name(frame->source));
		}
	}
}

/* Registers have no type. Small numbers are likely counts, and large ones addresses. */
static void write_value(FILE *stream, uint64_t value)
{
	if (llabs((int64_t)value / 2) <= INT32_MAX / 2)
		fprintf(stream, " %" PRId64, (int64_t)value);
	else
		fprintf(stream, " 0x%" PRIx64, value);
}

static void write_values(FILE *stream, const struct call_values *call)
{
	if (call->argument_count) {
		fputs("  arguments:", stream);
		for (uint32_t i = 0; i < call->argument_count; i++)
			write_value(stream, call->arguments[i]);
		fputc('\n', stream);
	}
	if (call->has_result) {
		fputs("  returned:", stream);
		write_value(stream, call->result);
		fputc('\n', stream);
	}
}

static void write_weight(FILE *stream, enum event_unit unit, uint64_t period)
{
	if (unit == UNIT_CALL_TIME)
		fprintf(stream, ": took %.3f ms", (double)period / NS_PER_MS);
	else if (unit == UNIT_BYTES || unit == UNIT_FREED_BYTES)
		fprintf(stream, ": %" PRIu64 " bytes", period);
}

void trace_text_write(FILE *stream, const struct catalog *catalog, const struct run *run,
		      const struct sample *sample, const struct trace_format *format)
{
	const struct tracer tracer = { stream, catalog, format };
	const uint64_t time = sample->time - MIN(run->start_time, sample->time);
	char clock[CLOCK_TEXT_SIZE];

	if (format->shows_clock && run->start_epoch_time)
		fprintf(stream, "%s ",
			clock_format(run->start_epoch_time + time, CLOCK_TIME, 6, clock));
	else
		fprintf(stream, "%.6f ", (double)time / NS_PER_SECOND);
	write_thread(&tracer, sample->thread);
	if (sample->cpu != CPU_UNKNOWN)
		fprintf(stream, " cpu%u", sample->cpu);
	fputc(' ', stream);
	write_string(&tracer, catalog_event_type(catalog, sample->event_type)->name);
	write_weight(stream, catalog_event_type(catalog, sample->event_type)->unit, sample->period);
	if (sample->state != STATE_RUNNING)
		fprintf(stream, ": %s for %.3f ms",
			sample->state == STATE_BLOCKED ? "blocked" : "preempted",
			(double)sample->period / NS_PER_MS);
	if (sample->waker) {
		fputs(", woken by ", stream);
		write_thread(&tracer, sample->waker);
	}
	fputc('\n', stream);
	write_stack(&tracer, sample->stack);
	if (sample->call)
		write_values(stream, sample->call);
	if (sample->waker_stack) {
		fputs("  the waker:\n", stream);
		write_stack(&tracer, sample->waker_stack);
	}
	fputc('\n', stream);
}
