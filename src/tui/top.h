/* Runs top until the user quits, on a full screen or as plain tables. */
#pragma once

#include "tui/feed.h"
#include "tui/journal.h"

/* Restores the terminal before it returns. A live session has been stopped by then. */
int top_run_screen(struct feed *feed, struct journal *journal, bool is_inverted, struct error *err);

/*
 * Prints a table of `limit` functions at each update, or once for files, until the session ends.
 * With `resets`, each table covers only the time since the one before.
 */
int top_run_batch(struct feed *feed, size_t limit, bool resets, struct error *err);
