/* What each key does. Nothing here needs a terminal. */
#pragma once

#include "tui/screen.h"

void keys_press(struct screen *screen, struct key key);

/* The text that the open prompt edits. */
const char *keys_prompt_text(const struct screen *screen);
