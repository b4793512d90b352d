#include <signal.h>

#include "tui/draw.h"
#include "tui/keys.h"
#include "tui/terminal.h"
#include "tui/top.h"

/* While a live session waits for samples, a key waits at most this long. */
#define KEY_LATENCY_MS 25
#define IDLE_WAIT_MS 1000

static volatile sig_atomic_t quit_requested;

static void request_quit(int signal_number)
{
	/* A second Ctrl-C does not wait for a download of debug information, or for the command. */
	if (quit_requested && signal_number == SIGINT)
		terminal_die(signal_number);
	quit_requested = true;
}

static void quit_on_signals(void)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		sigaction(signals[i], &(struct sigaction){ .sa_handler = request_quit }, NULL);
}

static int show(struct screen *screen, struct canvas *canvas, struct error *err)
{
	int width, height;

	terminal_size(&width, &height);
	if (width != canvas->width || height != canvas->height)
		screen_resize(screen, width, height);

	const int result = screen_update(screen, err);

	if (result < 0)
		return result;
	if (!canvas_clear(canvas, width, height))
		return error_no_memory(err);
	draw_screen(screen, canvas);
	terminal_show(canvas);
	return 0;
}

/* Returns 1 if there were any. */
static int take_keys(struct screen *screen, struct error *err)
{
	struct key key;
	int result = 0;

	while (!screen->wants_quit && terminal_take_key(&key)) {
		result = screen_update(screen, err);
		if (result < 0)
			return result;
		keys_press(screen, key);
		result = 1;
	}
	return result;
}

/* Returns 1 if the screen has to be drawn again. */
static int take_news(struct screen *screen, struct journal *journal, struct error *err)
{
	struct feed *feed = screen->feed;
	const uint64_t lines = journal->count;

	if (!terminal_wait(journal->reader, feed->has_ended ? IDLE_WAIT_MS : 0))
		screen->wants_quit = true;

	const int result = feed_read(feed, KEY_LATENCY_MS, err);

	journal_read(journal);
	if (result > 0)
		screen_mark_stale(screen, STALE_VIEW);
	if (!result && screen->page == PAGE_LOG && journal->count != lines) {
		screen_mark_stale(screen, STALE_ROWS);
		return 1;
	}
	return result;
}

static int interact(struct screen *screen, struct journal *journal, struct error *err)
{
	AUTO(canvas_deinit) struct canvas canvas = { .is_unicode = terminal_is_unicode() };
	int result = show(screen, &canvas, err);

	while (result >= 0 && !screen->wants_quit && !quit_requested) {
		result = take_keys(screen, err);
		if (!result)
			result = take_news(screen, journal, err);
		if (result > 0 && !screen->wants_quit)
			result = show(screen, &canvas, err);
	}
	return MIN(result, 0);
}

int top_run_screen(struct feed *feed, struct journal *journal, bool is_inverted, struct error *err)
{
	AUTO(screen_deinit) struct screen screen;

	screen_init(&screen, feed, journal);
	screen.is_inverted = is_inverted;
	quit_on_signals();

	int result = terminal_open(err);

	if (result < 0)
		return result;
	result = interact(&screen, journal, err);
	terminal_close();
	if (result < 0 || !feed->options.is_live || feed->has_ended)
		return result;
	session_stop(feed->history.session);
	return history_read(&feed->history, 0, err);
}
