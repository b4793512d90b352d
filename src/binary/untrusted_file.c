#include "binary/untrusted_file.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"

/* O_NONBLOCK, because the holder of a lease could otherwise keep the open waiting. */
#define READ_FLAGS (O_RDONLY | O_NONBLOCK | O_NOCTTY)

static int open_at(int folder, const char *path, int flags)
{
	const int fd = openat(folder, path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* For sandboxes that forbid openat2. It refuses links rather than resolve them. */
static int open_without_links(int root, const char *path, int flags)
{
	AUTO_FREE char *copy = strdup(path);
	AUTO_CLOSE int folder = open_at(root, ".", O_PATH);
	char *name = copy;

	if (!copy)
		return -ENOMEM;
	for (char *slash; folder >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
		*slash = '\0';
		if (strcmp(name, "..") == 0)
			return -EXDEV;
		if (*name) {
			AUTO_CLOSE const int parent = take_fd(&folder);

			folder = open_at(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW);
		}
	}
	return folder < 0 ? folder : open_at(folder, name, flags | O_NOFOLLOW);
}

static int open_in_root(int root, const char *path, int flags)
{
	const struct open_how how = { .flags = flags | O_CLOEXEC,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	if (root == OWN_ROOT)
		return open_at(root, path, flags);

	const int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (fd >= 0)
		return fd;
	return errno == ENOSYS || errno == EPERM ? open_without_links(root, path, flags) : -errno;
}

/* Reads the very file that an O_PATH handle names, whatever has become of its path. */
static int open_handle(int handle)
{
	struct stat status;
	char path[32];

	if (handle < 0)
		return handle;
	if (fstat(handle, &status) != 0 || !S_ISREG(status.st_mode))
		return -EMEDIUMTYPE;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	return open_at(AT_FDCWD, path, READ_FLAGS);
}

int untrusted_open(int root, const char *path)
{
	AUTO_CLOSE const int handle = open_in_root(root, path, O_PATH);
	const int fd = open_handle(handle);
	const bool lacks_proc = handle >= 0 && fd == -ENOENT;

	return lacks_proc ? open_in_root(root, path, READ_FLAGS) : fd;
}

bool untrusted_exists(int root, const char *path)
{
	AUTO_CLOSE const int handle = open_in_root(root, path, O_PATH | O_NOFOLLOW);

	return handle >= 0;
}

int untrusted_open_root(const char *path)
{
	return open_at(AT_FDCWD, path, O_PATH | O_DIRECTORY);
}

static int open_live_task(unsigned long tid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%lu", tid);

	AUTO_CLOSE int folder = untrusted_open_root(path);

	if (folder < 0)
		return folder;
	if (readlinkat(folder, "root", path, sizeof(path)) < 0 && errno == ENOENT)
		return -ESRCH;
	return take_fd(&folder);
}

int process_folder_open(uint32_t pid)
{
	int folder = open_live_task(pid);
	char path[32];

	if (folder != -ESRCH)
		return folder;
	snprintf(path, sizeof(path), "/proc/%u/task", pid);

	AUTO_CLOSEDIR DIR *tasks = opendir(path);

	for (const struct dirent *task; folder < 0 && tasks && (task = readdir(tasks));)
		if (task->d_name[0] != '.')
			folder = open_live_task(strtoul(task->d_name, NULL, 10));
	return folder;
}

int process_root_open(int folder)
{
	return folder < 0 ? folder : open_at(folder, "root", O_PATH | O_DIRECTORY);
}

int process_link_open(int folder, const char *link)
{
	AUTO_CLOSE const int handle = folder < 0 ? folder : open_at(folder, link, O_PATH);

	return open_handle(handle);
}

size_t read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		const ssize_t got =
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));

		if (got > 0)
			done += got;
		else if (got == 0 || errno != EINTR)
			break;
	}
	return done;
}
