/* The library is loaded on demand, since with libcurl it would slow the start of every command. */
#include "debuginfo/debug_server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"

#define DEFAULT_SILENCE_SECONDS 5
#define DEFAULT_TOTAL_SECONDS 60
#define PROGRESS_INTERVAL (2 * NS_PER_SECOND)
#define BYTES_PER_MB 1e6

static struct {
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find_debuginfo;
	__typeof__(debuginfod_set_progressfn) *set_progressfn;
	__typeof__(debuginfod_set_user_data) *set_user_data;
	__typeof__(debuginfod_get_user_data) *get_user_data;
	__typeof__(debuginfod_get_url) *get_url;
} api;

struct download {
	const char *name;
	uint64_t start_time, heard_time, shown_time;
	long bytes;
	const char *why_stopped;
};

struct debug_server {
	debuginfod_client *client;
	uint64_t silence_limit, time_left;
	bool has_failed;
	struct download download;
};

static bool load_library(void)
{
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);

#define LOAD(name) (api.name = dlsym(library, "debuginfod_" #name))
	return library && LOAD(begin) && LOAD(end) && LOAD(find_debuginfo) &&
	       LOAD(set_progressfn) && LOAD(set_user_data) && LOAD(get_user_data) && LOAD(get_url);
#undef LOAD
}

/* To debuginfod, zero or less means no limit. */
static uint64_t time_from_environment(const char *variable, uint64_t default_seconds)
{
	const char *text = getenv(variable);

	if (!text || !*text)
		return default_seconds * NS_PER_SECOND;

	const long seconds = strtol(text, NULL, 10);

	return seconds > 0 && seconds < INT32_MAX ? seconds * NS_PER_SECOND : UINT64_MAX;
}

/* Called at least once a second. A result other than 0 stops the download. */
static int on_progress(debuginfod_client *client, long bytes, long total)
{
	struct debug_server *server = api.get_user_data(client);
	struct download *download = &server->download;
	const uint64_t now = clock_now();

	/* Until a server answers with the file, the numbers count other things. */
	if (api.get_url(client) && total > 0 && bytes > download->bytes) {
		download->bytes = bytes;
		download->heard_time = now;
	}
	if (now - download->start_time >= server->time_left)
		download->why_stopped = "the time for downloads ran out (see DEBUGINFOD_MAXTIME)";
	else if (now - download->heard_time >= server->silence_limit)
		download->why_stopped = "the server is silent (see DEBUGINFOD_TIMEOUT)";
	if (server->has_failed || download->why_stopped)
		return 1;
	if (download->bytes && now - download->shown_time >= PROGRESS_INTERVAL) {
		download->shown_time = now;
		log_notice("fetching debug information for %s: %.1f of %.1f MB", download->name,
			   (double)bytes / BYTES_PER_MB, (double)total / BYTES_PER_MB);
	}
	return 0;
}

struct debug_server *debug_server_new(void)
{
	const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!urls || !urls[strspn(urls, " ")])
		return NULL;
	if (!load_library()) {
		log_notice(
			"DEBUGINFOD_URLS is set, but libdebuginfod is not installed, or this is the static build");
		return NULL;
	}

	AUTO_FREE struct debug_server *server = calloc(1, sizeof(*server));

	if (!server || !(server->client = api.begin()))
		return NULL;
	server->silence_limit =
		time_from_environment("DEBUGINFOD_TIMEOUT", DEFAULT_SILENCE_SECONDS);
	server->time_left = time_from_environment("DEBUGINFOD_MAXTIME", DEFAULT_TOTAL_SECONDS);
	api.set_user_data(server->client, server);
	api.set_progressfn(server->client, on_progress);
	return take_pointer(server);
}

void debug_server_free(struct debug_server *server)
{
	if (server)
		api.end(server->client);
	free(server);
}

static void note_failure(struct debug_server *server, int code)
{
	const struct download *download = &server->download;

	if (server->has_failed || (code == -ENOENT && !download->why_stopped))
		return;
	server->has_failed = true;
	log_notice("going on without debuginfod, which failed for %s: %s", download->name,
		   download->why_stopped ? download->why_stopped : strerror(-code));
}

struct debug_file debug_server_fetch(struct debug_server *server, const struct build_id *id,
				     const char *name)
{
	const uint64_t start_time = clock_now();
	struct debug_file file = { 0 };
	struct error err;

	if (!server || !id->size)
		return file;
	server->download = (struct download){ name, start_time, start_time };

	const int fd = api.find_debuginfo(server->client, id->bytes, (int)id->size, &file.path);

	server->time_left -= MIN(server->time_left, clock_now() - start_time);
	if (fd < 0) {
		note_failure(server, fd);
		return (struct debug_file){ 0 };
	}
	if (image_open(fd, &file.image, &err) < 0 ||
	    !build_id_equal(image_build_id(file.image), id)) {
		log_notice(
			"ignoring debuginfod's file for %s, which is damaged or of another build",
			name);
		debug_file_deinit(&file);
	} else if (!server->download.shown_time && api.get_url(server->client)) {
		log_notice("fetched debug information for %s", name);
	}
	return file;
}
