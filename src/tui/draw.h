/* Draws a screen on a canvas. */
#pragma once

#include "tui/screen.h"

/* The canvas must be blank, and of the screen's size. */
void draw_screen(const struct screen *screen, struct canvas *canvas);

/* The key that a tab or a button at this place stands for, or PRESS_CLICK if there is none. */
int draw_key_at(const struct screen *screen, int x, int y);

/* The order that stands for a table's column, or ORDER_NONE. */
enum row_order draw_column_at(const struct screen *screen, int x);

/* The parts of draw_screen. */
void draw_header(const struct screen *screen, struct canvas *canvas);
void draw_table(const struct screen *screen, struct canvas *canvas);
