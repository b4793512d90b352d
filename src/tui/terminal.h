/* The process's one terminal, through ncurses. It is restored on a crash too. */
#pragma once

#include "tui/canvas.h"
#include "tui/key.h"

/* NULL if the terminal can show a full screen and give keys. Else the reason. */
const char *terminal_obstacle(void);

int terminal_open(struct error *err);
void terminal_close(void);

/* Restores the terminal, and ends the process by the signal. For signal handlers. */
void terminal_die(int signal_number);

bool terminal_is_unicode(void);
void terminal_size(int *width, int *height);
void terminal_show(const struct canvas *canvas);

/* False if no key is waiting. */
bool terminal_take_key(struct key *key);

/* Waits for a key, a signal, or input on `other_fd` unless that is -1. False after a hang-up. */
bool terminal_wait(int other_fd, int timeout_ms);
