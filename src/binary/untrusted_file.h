/*
 * Opens files that other users control. Only regular files are opened, so that no FIFO blocks and
 * no device is disturbed. These functions return a descriptor, or a negative errno.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* As a root: the file system as this process sees it. */
#define OWN_ROOT AT_FDCWD

/* Neither links nor ".." lead out of `root`. -EMEDIUMTYPE means that it is no regular file. */
int untrusted_open(int root, const char *path);

/* Tells a link that leads nowhere within its root from a file that is simply missing. */
bool untrusted_exists(int root, const char *path);

/* A folder for use as a root. */
int untrusted_open_root(const char *path);

/* A process's folder in /proc, or a thread's if the main thread has exited. */
int process_folder_open(uint32_t pid);

/* The root of the process with this folder. */
int process_root_open(int folder);

/* The file behind a link in a process's folder, such as "exe", even if it is deleted. */
int process_link_open(int folder, const char *link);

/* Returns how many bytes it read, which is fewer than `size` only at the end or on an error. */
size_t read_at(int fd, void *buffer, size_t size, uint64_t offset);
