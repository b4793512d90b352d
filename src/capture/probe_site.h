/* Finds the instructions that a uprobe or a USDT marker stands for. */
#pragma once

#include "capture/probe.h"

/* Sets the path from one that is given, a program's name, or a library's: "libc" or "libc.so.6". */
int probe_find_binary(struct probe *probe, const char *name, const id_list *pids,
		      struct error *err);

/* `name` is a symbol, an address such as 0x1a40, or a marker's "provider:name". */
int probe_find_sites(struct probe *probe, const char *name, bool is_usdt, struct error *err);
