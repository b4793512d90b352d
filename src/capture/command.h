/* The command to profile. It is forked early, but runs only once everything is ready. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "capture/options.h"

struct command {
	pid_t pid;   /* 0 if there is none */
	int channel; /* releases it, and brings back the errno of a failed exec */
	bool is_released, has_ended;
	int status; /* as a shell gives it */
	char path[PATH_MAX];

	/* Under sudo, the user whom it runs as. */
	bool changes_user;
	uid_t user;
	gid_t group;
	int group_count;
	gid_t groups[256];
	char name[LOGIN_NAME_MAX], home[PATH_MAX]; /* empty if unknown */
};

/* Finds a program as a shell would. Returns 0 or a negative errno. */
int find_program(const char *name, char path[PATH_MAX]);

int command_fork(struct command *command, const struct target_options *target, struct error *err);

/* Lets it run, and reports whether its exec worked. */
int command_release(struct command *command, struct error *err);

/* Whether it has ended. Then `status` is set. */
bool command_reap(struct command *command);

/* Sends SIGTERM if it still runs after `patience_ms`. One that was never released never runs. */
void command_end(struct command *command, int patience_ms);

/* Tells of a program that the command runs, and of each library that it will load at its start. */
void command_list_files(const struct command *command, const char *program,
			void (*found)(void *context, const char *path), void *context);
