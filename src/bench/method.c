#include "bench/method.h"

#include <inttypes.h>

#include "session/recorder.h"

static const struct {
	const char *name;
	uint32_t sources;
	const char *perf_flag;
} methods[METHOD_COUNT + 1] = {
	[METHOD_NO_STACK] = { "no-stack" },
	[METHOD_FP] = { "fp", SOURCE_BIT(SOURCE_FP) },
	[METHOD_LBR] = { "lbr", SOURCE_BIT(SOURCE_LBR) },
	[METHOD_CFI] = { "cfi", SOURCE_BIT(SOURCE_CFI) },
	[METHOD_MERGED] = { "merged" },
	[METHOD_PERF_NO_STACK] = { "perf-no-stack", .perf_flag = "--timestamp" },
	[METHOD_PERF_FP] = { "perf-fp", .perf_flag = "--call-graph=fp" },
	[METHOD_PERF_LBR] = { "perf-lbr", .perf_flag = "--call-graph=lbr" },
	[METHOD_PERF_DWARF] = { "perf-dwarf", .perf_flag = "--call-graph=dwarf" },
	[METHOD_UNPROFILED] = { "unprofiled" },
};

const char *method_name(enum method method)
{
	return methods[method].name;
}

static int become(char *const *command, struct error *err)
{
	execvp(command[0], command);
	return error_system(err, -errno, "cannot run %s", command[0]);
}

static int become_perf(const char *flag, const struct sampling *sampling, char *const *command,
		       const char *output, struct error *err)
{
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	char frequency[32];
	/* perf is spared its pass for build ids and its watch on BPF, whose costs vary widely. */
	const char *const options[] = { "perf",
					"record",
					"--no-buildid",
					"--no-buildid-cache",
					"--no-bpf-event",
					"--clockid=monotonic",
					"--event",
					sampling_event(sampling),
					frequency,
					flag,
					"--output",
					output,
					"--" };
	bool fits = true;

	snprintf(frequency, sizeof(frequency), "--freq=%" PRIu64, sampling->frequency);
	for (size_t i = 0; i < COUNT_OF(options); i++)
		fits &= array_push(&words, options[i]);
	for (; *command; command++)
		fits &= array_push(&words, *command);
	if (!fits || !array_push(&words, NULL))
		return error_no_memory(err);
	return become((char *const *)words.items, err);
}

static int record(const struct capture_options *capture, const char *output, struct error *err)
{
	/* Naming costs by the binary, not by the sample, and perf leaves it to the report. */
	const struct recorder_options options = { .path = output, .no_names = true };
	const struct symbolizer_options symbols = { 0 };
	AUTO(recorder_release) struct recorder *recorder = NULL;
	struct session *session;

	if (recorder_new(&options, &recorder, err) ||
	    session_open_live(capture, &symbols, &session, err))
		return err->code;

	const int status = recorder_run(recorder, session, err);

	session_free(session);
	return status;
}

int method_profile(enum method method, const struct sampling *sampling, char *const *command,
		   const char *output, struct error *err)
{
	const struct capture_options capture = {
		/* The stopwatch sheds root itself, so that it does so under every method. */
		.target = { .command = command, .command_keeps_root = true },
		.frequency = sampling->frequency,
		.sources = methods[method].sources,
		.no_stacks = method == METHOD_NO_STACK,
	};

	if (method == METHOD_UNPROFILED)
		return become(command, err);
	if (methods[method].perf_flag)
		return become_perf(methods[method].perf_flag, sampling, command, output, err);
	return record(&capture, output, err);
}
