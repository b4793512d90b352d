#include "cli/loading.h"

#include <inttypes.h>
#include <malloc.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"

#define FIRST_PROGRESS_DELAY (300 * NS_PER_MS)
#define PROGRESS_INTERVAL (100 * NS_PER_MS)
#define READ_TIMEOUT_MS 100
#define LOCATIONS_WORTH_A_WORD 2000
#define OWN_MAPPING_SIZE (1 << 20)

struct progress {
	bool is_enabled, is_on_screen;
	uint64_t next_time;
};

static void progress_clear(struct progress *progress)
{
	if (progress->is_on_screen)
		fputs("\r\033[K", stderr);
	progress->is_on_screen = false;
}

static void progress_show(struct progress *progress, const char *verb, uint64_t count,
			  const char *things)
{
	if (!progress->is_enabled)
		return;
	fprintf(stderr, "\rlbrstack: %s %" PRIu64 " %s\033[K", verb, count, things);
	progress->is_on_screen = true;
	progress->next_time = clock_now() + PROGRESS_INTERVAL;
}

/* A notice takes the progress line's place. */
static void log_over_progress(void *progress, const char *line)
{
	progress_clear(progress);
	fprintf(stderr, "lbrstack: %s\n", line);
}

static void progress_deinit(struct progress *progress)
{
	progress_clear(progress);
	log_redirect(NULL, NULL);
}

static bool can_redraw_line(void)
{
	const char *terminal = getenv("TERM");

	return isatty(STDERR_FILENO) && (!terminal || strcmp(terminal, "dumb") != 0);
}

int load_profile(struct loaded_profile *loaded, const struct filter *filter, struct error *err)
{
	struct session *session = loaded->session;
	const struct sample_sink sink = profile_sink(&loaded->profile);
	AUTO(progress_deinit)
	struct progress progress = { .is_enabled = can_redraw_line(),
				     .next_time = clock_now() + FIRST_PROGRESS_DELAY };
	int more;

	/* Left to itself glibc raises this limit, and growing arrays leave holes in the heap. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_SIZE);
	profile_init(&loaded->profile, session_run(session), filter);
	loaded->profile.keeps_moments = loaded->keeps_moments;
	loaded->profile.timeline.options = loaded->timeline;
	log_redirect(log_over_progress, &progress);
	while ((more = session_read(session, READ_TIMEOUT_MS, &sink, err)) > 0) {
		if (loaded->keeps_files_apart)
			loaded->profile.input = MIN(session_file_index(session), UINT16_MAX);
		if (!loaded->runs_command && clock_now() >= progress.next_time)
			progress_show(&progress, "read", session_tally(session)->samples,
				      "samples");
	}
	if (more < 0)
		return more;
	if (profile_finish(&loaded->profile, err))
		return err->code;

	const uint32_t locations = session_catalog(session)->locations.count - 1;

	if (progress.is_on_screen || locations >= LOCATIONS_WORTH_A_WORD)
		progress_show(&progress, "naming", locations, "addresses");
	return session_name(session, NAMED_BY_DEBUG_INFO, err);
}

void loaded_profile_deinit(struct loaded_profile *loaded)
{
	profile_deinit(&loaded->profile);
	session_free(loaded->session);
}
