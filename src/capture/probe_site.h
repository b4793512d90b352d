/* Finds the instructions that a uprobe or a USDT marker stands for. */
#pragma once

#include "binary/image.h"
#include "capture/probe.h"

/* Sets the path from one that is given, a program's name, or a library's: "libc" or "libc.so.6". */
int probe_find_binary(struct probe *probe, const char *name, const id_list *pids,
		      struct error *err);

/* `name` is a symbol, an address such as 0x1a40, or a marker's "provider:name". */
int probe_find_sites(struct probe *probe, const char *name, bool is_usdt, const id_list *pids,
		     struct error *err);

int probe_open_image(const char *path, struct image **image, struct error *err);

/* Adds a site at an address of the image. The site comes with its path and role. */
int probe_add_site(struct probe *probe, const struct image *image, uint64_t address,
		   struct probe_site site, struct error *err);
