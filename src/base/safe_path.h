/* Follows a path without letting another user's symlink redirect it. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/error.h"

struct safe_path {
	int folder;		 /* an O_PATH descriptor */
	char name[NAME_MAX + 1]; /* need not exist; no symlink, unless it names a descriptor */
	bool names_descriptor;	 /* as /dev/stdout and /dev/fd/3 do */
};

/* The message of an error gives only the cause. Call safe_path_deinit after success. */
int safe_path_resolve(struct safe_path *resolved, const char *path, struct error *err);
void safe_path_deinit(struct safe_path *resolved);

/* The user who ran sudo. False if this process is not root by sudo. */
bool sudo_user(uid_t *user, gid_t *group);

/* Root, this process's own user, or the one who ran sudo. */
bool user_is_trusted(uid_t owner);
