#include "tui/terminal.h"

#include <fcntl.h>
#include <langinfo.h>
#include <poll.h>
#include <signal.h>

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <term.h>

#include "base/scope.h"

#define ESCAPE_DELAY_MS 25
#define USUAL (-1) /* the terminal's own colour */

struct look {
	short ink, paper;	    /* of 8 colours */
	short rich_ink, rich_paper; /* of 256 */
	attr_t with_colour, without_colour;
};

#define INK(colour) colour, USUAL, colour, USUAL
#define BOX(paper, rich_paper) COLOR_BLACK, paper, 16, rich_paper

static const struct look looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { INK(USUAL) },
	[STYLE_STRONG] = { INK(USUAL), A_BOLD, A_BOLD },
	[STYLE_FAINT] = { USUAL, USUAL, 244, USUAL },
	[STYLE_CAPTION] = { INK(COLOR_CYAN) },
	[STYLE_GOOD] = { INK(COLOR_GREEN) },
	[STYLE_WARM] = { INK(COLOR_YELLOW) },
	[STYLE_BAD] = { INK(COLOR_RED), A_BOLD, A_BOLD },
	[STYLE_KERNEL] = { INK(COLOR_MAGENTA) },
	[STYLE_MATCH] = { BOX(COLOR_MAGENTA, 213), 0, A_UNDERLINE | A_BOLD },
	[STYLE_SELECTED] = { BOX(COLOR_CYAN, COLOR_CYAN), 0, A_REVERSE | A_BOLD },
	[STYLE_HEADING] = { BOX(COLOR_GREEN, COLOR_GREEN), 0, A_REVERSE },
	[STYLE_BUTTON] = { BOX(COLOR_CYAN, COLOR_CYAN), 0, A_REVERSE },
	[STYLE_BOX_GROUP] = { BOX(COLOR_WHITE, 250) },
	[STYLE_BOX_KERNEL] = { BOX(COLOR_GREEN, 114) },
	[STYLE_BOX_MARK] = { COLOR_WHITE, COLOR_RED, 231, 124, A_BOLD, A_BOLD },
	[STYLE_BOX_USER] = { BOX(COLOR_YELLOW, 209) },
	{ BOX(COLOR_YELLOW, 215) },
	{ BOX(COLOR_YELLOW, 221) },
	{ BOX(COLOR_YELLOW, 216) },
	{ BOX(COLOR_YELLOW, 179) },
	{ BOX(COLOR_YELLOW, 223) },
};

static const struct {
	wint_t curses;
	int code;
} special_keys[] = {
	{ KEY_UP, PRESS_UP },	      { KEY_DOWN, PRESS_DOWN },
	{ KEY_LEFT, PRESS_LEFT },     { KEY_RIGHT, PRESS_RIGHT },
	{ KEY_PPAGE, PRESS_PAGE_UP }, { KEY_NPAGE, PRESS_PAGE_DOWN },
	{ KEY_HOME, PRESS_HOME },     { KEY_END, PRESS_END },
	{ KEY_BTAB, PRESS_BACK_TAB }, { KEY_BACKSPACE, PRESS_BACKSPACE },
	{ KEY_ENTER, PRESS_ENTER },   { KEY_RESIZE, PRESS_RESIZE },
};

static const int fatal_signals[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE,	SIGILL,	 SIGXCPU,
				     SIGXFSZ, SIGSYS, SIGTRAP, SIGUSR1, SIGUSR2, SIGALRM };

static SCREEN *screen;
static FILE *keyboard;
static bool is_coloured;

/* Standard input may be the file that is being shown. */
static int open_keyboard(void)
{
	return isatty(STDIN_FILENO) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
				    : open("/dev/tty", O_RDONLY | O_CLOEXEC);
}

const char *terminal_obstacle(void)
{
	AUTO_CLOSE const int fd = open_keyboard();
	int status;

	if (fd < 0)
		return "there is no keyboard";
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
		return "TERM names no known terminal";

	const bool can_move = cursor_address;

	del_curterm(cur_term);
	return can_move ? NULL : "this terminal cannot move its cursor";
}

void terminal_die(int signal_number)
{
	if (screen)
		endwin();
	signal(signal_number, SIG_DFL);
	raise(signal_number);
}

static void catch_fatal_signals(void)
{
	const struct sigaction action = { .sa_handler = terminal_die, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
		struct sigaction present;

		if (sigaction(fatal_signals[i], NULL, &present) == 0 &&
		    present.sa_handler == SIG_DFL)
			sigaction(fatal_signals[i], &action, NULL);
	}
}

static void choose_colours(void)
{
	const char *no_colour = getenv("NO_COLOR");

	is_coloured = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
		      use_default_colors() == OK;
	for (int style = 0; is_coloured && style < STYLE_COUNT; style++) {
		const struct look *look = &looks[style];

		if (COLORS >= 256)
			init_pair(style + 1, look->rich_ink, look->rich_paper);
		else
			init_pair(style + 1, look->ink, look->paper);
	}
}

int terminal_open(struct error *err)
{
	AUTO_CLOSE int fd = open_keyboard();

	keyboard = fd < 0 ? NULL : fdopen(fd, "r");
	if (!keyboard)
		return error_system(err, -errno, "cannot read the keyboard");
	take_fd(&fd);
	screen = newterm(NULL, stdout, keyboard);
	if (!screen) {
		terminal_close();
		return error_set(err, -ENOTTY, "cannot use this terminal; try --batch");
	}
	catch_fatal_signals();
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, NULL);
	mouseinterval(0);
	choose_colours();
	return 0;
}

void terminal_close(void)
{
	if (screen) {
		endwin();
		delscreen(take_pointer(screen));
	}
	if (keyboard)
		fclose(take_pointer(keyboard));
}

bool terminal_is_unicode(void)
{
	return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

void terminal_size(int *width, int *height)
{
	getmaxyx(stdscr, *height, *width);
}

void terminal_show(const struct canvas *canvas)
{
	for (int y = 0; y < canvas->height; y++) {
		for (int x = 0; x < canvas->width; x++) {
			const struct cell *cell = canvas_cell(canvas, x, y);
			const struct look *look = &looks[cell->style];
			cchar_t character;

			if (!cell->character)
				continue;
			setcchar(&character, (const wchar_t[]){ cell->character, 0 },
				 is_coloured ? look->with_colour : look->without_colour,
				 is_coloured ? cell->style + 1 : 0, NULL);
			mvadd_wch(y, x, &character);
		}
	}
	refresh();
}

static struct key take_mouse_event(void)
{
	MEVENT event;

	if (getmouse(&event) != OK)
		return (struct key){ 0 };
	if (event.bstate & BUTTON1_PRESSED)
		return (struct key){ PRESS_CLICK, event.x, event.y };
	if (event.bstate & (BUTTON4_PRESSED | BUTTON5_PRESSED))
		return (struct key){ event.bstate & BUTTON4_PRESSED ? PRESS_UP : PRESS_DOWN };
	return (struct key){ 0 };
}

static struct key translate_special(wint_t code)
{
	if (code == KEY_MOUSE)
		return take_mouse_event();
	if (code >= KEY_F(1) && code <= KEY_F(12))
		return (struct key){ PRESS_F(code - KEY_F0) };
	for (size_t i = 0; i < COUNT_OF(special_keys); i++)
		if (special_keys[i].curses == code)
			return (struct key){ special_keys[i].code };
	return (struct key){ 0 };
}

bool terminal_take_key(struct key *key)
{
	wint_t code;
	const int kind = get_wch(&code);

	if (kind == ERR)
		return false;
	if (kind == KEY_CODE_YES)
		*key = translate_special(code);
	else if (code == 0x7f || code == CONTROL('H'))
		*key = (struct key){ PRESS_BACKSPACE };
	else
		*key = (struct key){ code };
	if (key->code == CONTROL('L'))
		clearok(curscr, TRUE);
	return true;
}

bool terminal_wait(int other_fd, int timeout_ms)
{
	struct pollfd inputs[] = { { fileno(keyboard), POLLIN }, { other_fd, POLLIN } };

	poll(inputs, COUNT_OF(inputs), timeout_ms);
	return !(inputs[0].revents & (POLLHUP | POLLERR | POLLNVAL));
}
