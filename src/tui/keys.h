/* What each key does. Nothing here needs a terminal. */
#pragma once

#include "tui/screen.h"

void keys_press(struct screen *screen, struct key key);
