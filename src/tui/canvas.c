#include "tui/canvas.h"

#include <stdarg.h>

#include "base/text.h"

#define MAX_TEXT 4096

static const struct {
	wchar_t unicode, ascii;
} glyphs[] = {
	[GLYPH_BAR] = { L'■', '#' },  [GLYPH_FAINT_BAR] = { L'·', '.' },
	[GLYPH_OPEN] = { L'▾', '-' }, [GLYPH_CLOSED] = { L'▸', '+' },
	[GLYPH_EDGE] = { L'▏', '|' }, [GLYPH_GUIDE] = { L'│', '|' },
	[GLYPH_CUT] = { L'…', '~' },
};

bool canvas_clear(struct canvas *canvas, int width, int height)
{
	canvas->width = canvas->height = 0;
	canvas->cells.count = 0;
	if (!array_extend(&canvas->cells, (size_t)width * height))
		return false;
	canvas->width = width;
	canvas->height = height;
	array_for_each(cell, &canvas->cells)
		cell->character = ' ';
	return true;
}

void canvas_deinit(struct canvas *canvas)
{
	array_deinit(&canvas->cells);
}

struct pen canvas_line(struct canvas *canvas, int y)
{
	return (struct pen){ canvas, 0, y, y >= 0 && y < canvas->height ? canvas->width : 0 };
}

struct pen pen_take(struct pen *pen, int width)
{
	struct pen part = *pen;

	part.end = pen->x += MAX(0, MIN(width, pen_room(pen)));
	return part;
}

static wchar_t glyph_character(const struct canvas *canvas, enum glyph glyph)
{
	return canvas->is_unicode ? glyphs[glyph].unicode : glyphs[glyph].ascii;
}

static bool put(struct pen *pen, enum style style, wchar_t character, int width)
{
	if (width > pen_room(pen))
		return false;
	for (int i = 0; i < width; i++)
		*canvas_cell(pen->canvas, pen->x++, pen->y) =
			(struct cell){ i ? 0 : character, style };
	return true;
}

/* Moves one character of escaped text to the canvas. False if there is no room for it. */
static bool put_next(struct pen *pen, enum style style, const char **text)
{
	const unsigned char byte = **text;
	wchar_t character = byte;
	size_t length = 1;
	char escape[sizeof("\\xNN")];

	if (byte >= 0x80 && pen->canvas->is_unicode)
		length = mbrtowc(&character, *text, MB_CUR_MAX, &(mbstate_t){ 0 });
	else if (byte >= 0x80)
		length = 0;
	if (length && length <= MB_CUR_MAX && wcwidth(character) > 0) {
		*text += length;
		return put(pen, style, character, wcwidth(character));
	}
	++*text;
	snprintf(escape, sizeof(escape), "\\x%02x", byte);
	for (const char *at = escape; *at; at++)
		if (!put(pen, style, *at, 1))
			return false;
	return true;
}

static void mark_cut(struct pen *pen, enum style style)
{
	if (!pen_room(pen))
		pen->x -= canvas_cell(pen->canvas, pen->x - 1, pen->y)->character ? 1 : 2;
	put(pen, style, glyph_character(pen->canvas, GLYPH_CUT), 1);
	put(pen, style, ' ', 1);
}

void pen_write(struct pen *pen, enum style style, const char *text)
{
	char escaped[MAX_TEXT];

	if (!pen_room(pen))
		return;
	text_escape(escaped, sizeof(escaped), text, "");
	for (const char *at = escaped; *at;) {
		if (!put_next(pen, style, &at)) {
			mark_cut(pen, style);
			return;
		}
	}
}

void pen_print(struct pen *pen, enum style style, const char *format, ...)
{
	char text[MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	pen_write(pen, style, text);
}

void pen_repeat(struct pen *pen, enum style style, enum glyph glyph, int count)
{
	while (count > 0 && put(pen, style, glyph_character(pen->canvas, glyph), 1))
		count--;
}

void pen_paint(struct pen pen, enum style style)
{
	for (; pen.x < pen.end; pen.x++)
		canvas_cell(pen.canvas, pen.x, pen.y)->style = style;
}
