/* A grid of characters that knows no terminal. Whatever falls outside it is clipped. */
#pragma once

#include <stdint.h>
#include <wchar.h>

#include "base/array.h"
#include "base/error.h"

#define FLAME_SHADES 6

enum style {
	STYLE_PLAIN,
	STYLE_STRONG,
	STYLE_FAINT,
	STYLE_CAPTION,
	STYLE_GOOD,
	STYLE_WARM,
	STYLE_BAD,
	STYLE_KERNEL,
	STYLE_MATCH,
	STYLE_SELECTED,
	STYLE_HEADING,
	STYLE_BUTTON,
	STYLE_BOX_GROUP,
	STYLE_BOX_KERNEL,
	STYLE_BOX_MARK,
	STYLE_BOX_USER, /* the first of FLAME_SHADES */
	STYLE_COUNT = STYLE_BOX_USER + FLAME_SHADES
};

enum glyph {
	GLYPH_BAR,
	GLYPH_FAINT_BAR,
	GLYPH_OPEN,
	GLYPH_CLOSED,
	GLYPH_EDGE,
	GLYPH_GUIDE,
	GLYPH_CUT,
};

struct cell {
	wchar_t character; /* 0 in the right half of a wide one */
	uint8_t style;
};

struct canvas {
	int width, height;
	bool is_unicode; /* else it holds only ASCII */
	ARRAY(struct cell) cells;
};

/* Writes along one line, from `x` up to `end`. */
struct pen {
	struct canvas *canvas;
	int x, y, end;
};

/* Makes it blank, at this size. False when memory runs out. */
bool canvas_clear(struct canvas *canvas, int width, int height);
void canvas_deinit(struct canvas *canvas);

static inline struct cell *canvas_cell(const struct canvas *canvas, int x, int y)
{
	return &canvas->cells.items[(size_t)y * canvas->width + x];
}

struct pen canvas_line(struct canvas *canvas, int y);

/* Steps over the next `width` columns, and returns a pen for them. */
struct pen pen_take(struct pen *pen, int width);

static inline int pen_room(const struct pen *pen)
{
	return pen->end - pen->x;
}

/* The text may hold any bytes: what cannot be shown becomes \xNN. If it is cut, a glyph says so. */
void pen_write(struct pen *pen, enum style style, const char *text);
void pen_print(struct pen *pen, enum style style, const char *format, ...) PRINTF_LIKE(3);
void pen_repeat(struct pen *pen, enum style style, enum glyph glyph, int count);

/* Gives a style to all that the pen has before it, and leaves the characters. */
void pen_paint(struct pen pen, enum style style);
