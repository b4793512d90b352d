/* The line on which the user types a search, a filter or the name of a file. */
#pragma once

#include "tui/screen.h"

void prompt_open(struct screen *screen, enum prompt prompt);

/* The text that the open prompt edits. */
const char *prompt_text(const struct screen *screen);

/* Gives the open prompt a key. False if it leaves that for the page, as it does arrows. */
bool prompt_press(struct screen *screen, int code);

/* Selects the next row that matches the search, or with a `step` of -1 the previous. */
void prompt_search_again(struct screen *screen, int step);
