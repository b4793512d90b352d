#include "base/safe_path.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/scope.h"

#define MAX_SYMLINKS 40 /* as in the kernel */

static bool read_id(const char *variable, uint32_t *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text)
		return false;

	const unsigned long value = strtoul(text, &end, 10);

	*id = value;
	return end != text && !*end && value < UINT32_MAX;
}

bool sudo_user(uid_t *user, gid_t *group)
{
	return geteuid() == 0 && read_id("SUDO_UID", user) && read_id("SUDO_GID", group);
}

bool user_is_trusted(uid_t owner)
{
	uid_t user;
	gid_t group;

	return owner == 0 || owner == geteuid() || (sudo_user(&user, &group) && owner == user);
}

/* The links there stand for open files, and their text need not be a path. */
static bool is_in_proc(int folder)
{
	struct statfs filesystem;

	return fstatfs(folder, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
}

static int fail(struct error *err, int code)
{
	return error_set(err, code, "%s", strerror(-code));
}

static int enter(struct safe_path *walk, const char *name, int flags, struct error *err)
{
	const int folder = openat(walk->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return fail(err, -errno);
	safe_path_deinit(walk);
	walk->folder = folder;
	return 0;
}

/* Moves the first component of `rest` into the walk's name. */
static int take_component(struct safe_path *walk, char *rest, struct error *err)
{
	const char *name = rest + strspn(rest, "/");
	const size_t length = strcspn(name, "/");

	if (length > NAME_MAX)
		return fail(err, -ENAMETOOLONG);
	if (!length)
		return fail(err, -EISDIR);
	memcpy(walk->name, name, length);
	walk->name[length] = '\0';
	memmove(rest, name + length, strlen(name + length) + 1);
	return 0;
}

/* Puts the link's text in front of `rest`. */
static int expand_link(struct safe_path *walk, int link, char rest[PATH_MAX], struct error *err)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(link, "", target, sizeof(target));

	if (length <= 0)
		return fail(err, length ? -errno : -ENOENT);
	if (length + strlen(rest) >= PATH_MAX)
		return fail(err, -ENAMETOOLONG);
	memmove(rest + length, rest, strlen(rest) + 1);
	memcpy(rest, target, length);
	return target[0] == '/' ? enter(walk, "/", 0, err) : 0;
}

/* Follows the walk's name. Returns 1 once that is the last one. */
static int follow(struct safe_path *walk, char rest[PATH_MAX], int *links_left, struct error *err)
{
	/* The owner and the text are read from one descriptor, so no swap can come between. */
	AUTO_CLOSE int fd = openat(walk->folder, walk->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	const bool is_last = !rest[0];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return is_last && errno == ENOENT ? 1 : fail(err, -errno);
	if (!S_ISLNK(status.st_mode))
		return is_last ? 1 : enter(walk, walk->name, O_NOFOLLOW, err);
	if (is_in_proc(walk->folder)) {
		walk->names_descriptor = is_last;
		return is_last ? 1 : enter(walk, walk->name, 0, err);
	}
	if (!user_is_trusted(status.st_uid))
		return error_set(err, -EXDEV,
				 "%s is a symlink that belongs to another user (uid %u)",
				 walk->name, status.st_uid);
	if ((*links_left)-- == 0)
		return fail(err, -ELOOP);
	return expand_link(walk, fd, rest, err);
}

int safe_path_resolve(struct safe_path *resolved, const char *path, struct error *err)
{
	char rest[PATH_MAX];
	int links_left = MAX_SYMLINKS;

	*resolved = (struct safe_path){ .folder = AT_FDCWD };
	if (!path[0])
		return fail(err, -ENOENT);
	if (snprintf(rest, sizeof(rest), "%s", path) >= PATH_MAX)
		return fail(err, -ENAMETOOLONG);

	int status = enter(resolved, path[0] == '/' ? "/" : ".", 0, err);

	while (status == 0) {
		status = take_component(resolved, rest, err);
		if (status == 0)
			status = follow(resolved, rest, &links_left, err);
	}
	if (status > 0)
		return 0;
	safe_path_deinit(resolved);
	return status;
}

void safe_path_deinit(struct safe_path *resolved)
{
	scope_close(&resolved->folder);
	resolved->folder = -1;
}
