#include "bench/trial.h"

#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/scope.h"
#include "base/text.h"
#include "session/session.h"

#define RECORDING_NAME "/recording"
#define MESSAGE_PREFIX "lbrstack: "

/* Where a trial leaves its results. */
struct outputs {
	char recording[PATH_MAX];
	int timing, messages; /* the profiler's standard output and error */
};

static int outputs_init(struct outputs *outputs, struct error *err)
{
	const char *parent = secure_getenv("TMPDIR") ?: "/tmp";
	char folder[PATH_MAX - sizeof(RECORDING_NAME)];

	outputs->timing = memfd_create("timing", MFD_CLOEXEC);
	outputs->messages = memfd_create("messages", MFD_CLOEXEC);
	if (outputs->timing < 0 || outputs->messages < 0)
		return error_system(err, -errno, "cannot make a file in memory");
	snprintf(folder, sizeof(folder), "%s/lbrstack-bench-XXXXXX", parent);
	if (!mkdtemp(folder))
		return error_system(err, -errno, "cannot make a folder in %s; set TMPDIR", parent);
	snprintf(outputs->recording, sizeof(outputs->recording), "%s" RECORDING_NAME, folder);
	return 0;
}

static void outputs_deinit(struct outputs *outputs)
{
	scope_close(&outputs->timing);
	scope_close(&outputs->messages);
	if (!outputs->recording[0])
		return;
	unlink(outputs->recording);
	*strrchr(outputs->recording, '/') = '\0';
	rmdir(outputs->recording);
}

static int profile_stopwatch(const struct subject *subject, enum method method,
			     const struct sampling *sampling, const char *recording,
			     struct error *err)
{
	AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	char flag[64];

	if (!self)
		return error_system(err, -errno, "cannot find lbrstack's own binary");
	snprintf(flag, sizeof(flag), "--stopwatch=%" PRIu64, subject->steps);

	bool fits = array_push(&words, self) && array_push(&words, "bench") &&
		    array_push(&words, flag) &&
		    array_push(&words, subject->command ? "--" : "--load");

	for (char *const *word = subject->command; word && *word; word++)
		fits &= array_push(&words, *word);
	if (!subject->command)
		fits &= array_push(&words, subject->load.name);
	if (!fits || !array_push(&words, NULL))
		return error_no_memory(err);
	return method_profile(method, sampling, (char *const *)words.items, recording, err);
}

/* Ours give the cause in their last line; perf gives it in its first, after a bare "Error:". */
static int explain_failure(enum method method, int messages, struct error *err)
{
	char text[8192] = "", *rest = text;
	const char *line, *cause = NULL;

	if (pread(messages, text, sizeof(text) - 1, 0) < 0)
		return error_system(err, -errno, "cannot read a trial's messages");
	while ((line = strsep(&rest, "\n"))) {
		if (text_starts_with(line, MESSAGE_PREFIX))
			cause = line + strlen(MESSAGE_PREFIX);
		else if (!cause && *line && strcmp(line, "Error:") != 0)
			cause = line;
	}
	if (!cause)
		return error_set(err, -ECHILD, "a run (%s) died", method_name(method));
	return error_set(err, -ECHILD, "%s", cause);
}

static int wait_for_profiler(pid_t child, enum method method, const struct outputs *outputs,
			     struct trial *trial, struct error *err)
{
	struct timing *timing = &trial->timing;
	siginfo_t end;

	if (TEMP_FAILURE_RETRY(waitid(P_PID, child, &end, WEXITED | WNOWAIT)) < 0)
		return error_system(err, -errno, "cannot wait for a trial");

	const uint64_t cpu = process_cpu_time(child);

	waitpid(child, NULL, 0);
	if (end.si_status || pread(outputs->timing, timing, sizeof(*timing), 0) != sizeof(*timing))
		return explain_failure(method, outputs->messages, err);
	trial->profiler_cpu = cpu - MIN(cpu, timing->profiler_cpu);
	return 0;
}

struct counter {
	struct session *session;
	struct trial *trial;
};

static int count_sample(void *context, const struct sample *sample, struct error *err)
{
	const struct counter *counter = context;
	const struct catalog *catalog = session_catalog(counter->session);
	struct trial *trial = counter->trial;

	(void)err;
	trial->recorded++;
	trial->used_pmu = catalog_event_type(catalog, sample->event_type)->unit == UNIT_EVENTS;
	if (sample->time >= trial->timing.start && sample->time <= trial->timing.end) {
		trial->samples++;
		trial->complete += catalog_stack_is_complete(catalog, sample->stack);
	}
	return 0;
}

static void ignore_notice(void *context, const char *line)
{
	(void)context;
	(void)line;
}

/* One reader judges both tools' files, so that "complete" means the same for each. */
static int count_samples(const char *recording, struct trial *trial, struct error *err)
{
	const struct symbolizer_options symbols = { 0 };
	struct counter counter = { .trial = trial };
	struct stat file;
	int status;

	if (stat(recording, &file) < 0)
		return error_system(err, -errno, "the profiler left no %s", recording);
	trial->bytes = file.st_size;
	if (session_open_files(&recording, 1, &symbols, &counter.session, err))
		return err->code;
	do
		status = session_read(counter.session, 0,
				      &(struct sample_sink){ count_sample, &counter }, err);
	while (status > 0);
	trial->lost = run_lost_samples(session_run(counter.session));
	session_free(counter.session);
	return status;
}

int trial_run(const struct subject *subject, enum method method, const struct sampling *sampling,
	      struct trial *trial, struct error *err)
{
	AUTO(outputs_deinit) struct outputs outputs = { .recording = "" };

	*trial = (struct trial){ 0 };
	if (outputs_init(&outputs, err))
		return err->code;

	const pid_t child = fork();

	if (child < 0)
		return error_system(err, -errno, "cannot start a trial");
	if (child == 0) {
		dup2(outputs.timing, STDOUT_FILENO);
		dup2(outputs.messages, STDERR_FILENO);
		if (!profile_stopwatch(subject, method, sampling, outputs.recording, err))
			_exit(EXIT_SUCCESS);
		log_notice("%s", err->message);
		_exit(EXIT_FAILURE);
	}
	if (wait_for_profiler(child, method, &outputs, trial, err))
		return err->code;
	if (method == METHOD_UNPROFILED)
		return 0;
	log_redirect(ignore_notice, NULL);

	const int status = count_samples(outputs.recording, trial, err);

	log_redirect(NULL, NULL);
	return status;
}
