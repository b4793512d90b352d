/* Uses liblbrstack through its public header. Each scenario prints what it saw. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <lbrstack/lbrstack.h>

static int fail(int status)
{
	printf("%s: %s\n", strerrorname_np(-status), lbrstack_last_error());
	return 1;
}

static void print_notice(void *context, const char *line)
{
	fprintf(stderr, "%s%s\n", (const char *)context, line);
}

static void print_sample(struct lbrstack_session *session, const struct lbrstack_sample *sample)
{
	printf("sample\t%s\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\n", sample->comm, sample->period,
	       sample->count, sample->is_off_cpu, sample->is_complete);
	for (const struct lbrstack_frame *frame; (frame = lbrstack_next_frame(session));)
		printf("frame\t%s\t%d\t%d\t%s\t%" PRIu32 "\t%s\n", frame->function, frame->source,
		       frame->is_inlined, frame->file, frame->line, frame->reason);
}

static int print_all(struct lbrstack_session *session)
{
	const struct lbrstack_sample *sample;
	int status;

	while ((status = lbrstack_next_sample(session, -1, &sample)) > 0)
		print_sample(session, sample);

	const struct lbrstack_totals *totals = lbrstack_get_totals(session);

	printf("totals\t%" PRIu64 "\t%" PRIu64 "\t%d\n", totals->samples, totals->complete,
	       totals->command_status);
	lbrstack_close(session);
	return status ? fail(status) : 0;
}

static int read_files(char **paths)
{
	const struct lbrstack_symbol_options symbols = { sizeof(symbols), .debug_info = true };
	struct lbrstack_session *session;
	const int status = lbrstack_open_files((const char *const *)paths, &symbols, &session);

	return status ? fail(status) : print_all(session);
}

static int capture(const struct lbrstack_capture_options *options)
{
	struct lbrstack_session *session;
	const int status = lbrstack_open_live(options, NULL, &session);

	return status ? fail(status) : print_all(session);
}

static int time_out_and_stop(uint32_t idle_pid)
{
	const struct lbrstack_capture_options options = { sizeof(options), .pids = &idle_pid,
							  .pid_count = 1 };
	const struct lbrstack_sample *sample;
	struct lbrstack_session *session;
	int status = lbrstack_open_live(&options, NULL, &session);

	if (status)
		return fail(status);
	while ((status = lbrstack_next_sample(session, 50, &sample)) > 0)
		continue;
	if (status != -EAGAIN || sample || lbrstack_next_frame(session))
		return 1;
	lbrstack_stop(session);
	return print_all(session);
}

int main(int argc, char **argv)
{
	static char prefix[] = "notice: ";
	const char *scenario = argc > 1 ? argv[1] : "";
	struct {
		struct lbrstack_capture_options options;
		uint64_t from_a_later_release;
	} given = { { sizeof(given), argv + 2 } };

	lbrstack_set_notice_handler(print_notice, prefix);
	if (strcmp(scenario, "version") == 0)
		return puts(lbrstack_version()) < 0;
	if (strcmp(scenario, "files") == 0)
		return read_files(argv + 2);
	if (strcmp(scenario, "idle") == 0)
		return time_out_and_stop(strtol(argv[2], NULL, 10));

	if (strcmp(scenario, "off-cpu") == 0)
		given.options.mode = LBRSTACK_MODE_OFF_CPU;
	if (strcmp(scenario, "newer") == 0)
		given.from_a_later_release = 1;
	if (strcmp(scenario, "no-size") == 0)
		given.options.size = 0;
	if (strcmp(scenario, "two-targets") == 0)
		given.options.comm = "no-such-name";
	if (strcmp(scenario, "older") == 0) {
		memset(&given.options.pids, 0xff, sizeof(given.options.pids) * 4);
		given.options.size = offsetof(struct lbrstack_capture_options, pids);
	}
	return capture(&given.options);
}
