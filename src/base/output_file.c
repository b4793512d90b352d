#include "base/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/safe_path.h"

#define PATIENT_SECONDS 3

struct output_file {
	char *name;
	enum output_kind kind;
	struct safe_path place;
	char draft[48]; /* the file's name until the commit; empty if it is written in place */
	bool keeps_old;
	char old_name[NAME_MAX + sizeof(".old")];
	int fd;
	int lock; /* keeps the file locked even after `fd` is closed */
	FILE *stream;
	int write_error;
	const volatile sig_atomic_t *hurry;
	uint64_t size;
};

static const char *remedy_for(int code)
{
	switch (-code) {
	case ENOENT:
		return "create its folder, or choose another path";
	case EISDIR:
		return "name a file in that folder";
	case EACCES:
	case EPERM:
	case EROFS:
		return "choose a path that you may write";
	case EBUSY:
		return "wait for that run to end, or choose another path";
	case EXDEV:
		return "remove it, or name its target";
	case ENOSPC:
	case EDQUOT:
		return "free some space, or write to another disk";
	case EFBIG:
		return "raise `ulimit -f`, or write to another disk";
	case EMFILE:
		return "raise `ulimit -n`";
	case EPIPE:
	case ETIMEDOUT:
		return "keep its reader running to the end";
	default:
		return "choose another path";
	}
}

static int fail_because(const struct output_file *file, int code, const char *cause,
			struct error *err)
{
	return error_set(err, code, "cannot write %s: %s; %s", file->name, cause, remedy_for(code));
}

static int fail(const struct output_file *file, int code, struct error *err)
{
	return fail_because(file, code,
			    code == -ETIMEDOUT ? "nothing takes the bytes" : strerror(-code), err);
}

static bool wait_for_room(const struct output_file *file)
{
	for (int waits = 0; waits < PATIENT_SECONDS; waits += file->hurry && *file->hurry)
		if (poll(&(struct pollfd){ .fd = file->fd, .events = POLLOUT }, 1, 1000) > 0)
			return true;
	return false;
}

static int write_all(struct output_file *file, const char *bytes, size_t size)
{
	while (size && !file->write_error) {
		if (!wait_for_room(file))
			return file->write_error = -ETIMEDOUT;

		/* A pipe with any room takes this much without blocking. */
		const ssize_t written =
			write(file->fd, bytes, file->hurry ? MIN(size, PIPE_BUF) : size);

		if (written >= 0) {
			bytes += written;
			size -= written;
			file->size += written;
		} else if (errno != EINTR && errno != EAGAIN) {
			file->write_error = -errno;
		}
	}
	return file->write_error;
}

/* Blocks the signals rather than ignoring them, which a profiled command would inherit. */
static int write_without_signals(struct output_file *file, const void *bytes, size_t size)
{
	sigset_t fatal, before;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGXFSZ);
	if (file->kind == OUTPUT_RECORDING)
		sigaddset(&fatal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &fatal, &before);
	if (write_all(file, bytes, size))
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return file->write_error;
}

static ssize_t write_for_stream(void *file, const char *bytes, size_t size)
{
	return write_without_signals(file, bytes, size) ? 0 : (ssize_t)size;
}

static int open_standard_output(struct output_file *file, struct error *err)
{
	fflush(stdout);
	file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (file->fd < 0)
		return fail(file, -errno, err);
	if (file->kind == OUTPUT_RECORDING && !isatty(file->fd))
		dup2(STDERR_FILENO, STDOUT_FILENO);
	return 0;
}

static int open_in_place(struct output_file *file, const struct stat *seen, struct error *err)
{
	const int flags = file->place.names_descriptor ? O_APPEND : O_NOFOLLOW;
	struct stat status;

	if (S_ISFIFO(seen->st_mode) && !user_is_trusted(seen->st_uid))
		return fail_because(file, -EPERM, "it is another user's pipe", err);
	file->fd = openat(file->place.folder, file->place.name,
			  O_WRONLY | O_NOCTTY | O_CLOEXEC | flags);
	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return fail(file, -errno, err);
	if (!file->place.names_descriptor &&
	    (status.st_ino != seen->st_ino || status.st_mode != seen->st_mode ||
	     status.st_uid != seen->st_uid))
		return fail_because(file, -EAGAIN, "it was replaced a moment ago", err);
	return 0;
}

static int fail_as_busy(const struct output_file *file, struct error *err)
{
	return fail_because(file, -EBUSY, "another lbrstack is writing it", err);
}

/* Where the file system has no locks, nothing counts as locked. */
static bool try_lock(int fd, int kind)
{
	return flock(fd, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

static bool is_being_written(int folder, const char *name)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && !try_lock(fd, LOCK_SH);
}

/* Whoever holds the lock of the file that has this name may rename or remove it. */
static bool lock_draft(int fd, int folder, const char *name)
{
	struct stat held, named;

	return try_lock(fd, LOCK_EX) && fstat(fd, &held) == 0 &&
	       fstatat(folder, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       held.st_ino == named.st_ino;
}

/* A run that was killed leaves its draft behind, unlocked. */
static void remove_stale_draft(int folder, const char *name)
{
	AUTO_CLOSE int fd = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd >= 0 && lock_draft(fd, folder, name))
		unlinkat(folder, name, 0);
}

/*
 * The draft's name follows from the path, so of two runs only one gets it. The lock stays with the
 * file when the commit renames it.
 */
static int open_draft(struct output_file *file, mode_t mode, struct error *err)
{
	const struct safe_path *place = &file->place;
	char draft[sizeof(file->draft)];
	uid_t user;
	gid_t group;

	snprintf(draft, sizeof(draft), ".lbrstack-%u-%" PRIx64, geteuid(),
		 hash_bytes(place->name, strlen(place->name)));
	remove_stale_draft(place->folder, draft);
	file->fd = openat(place->folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (file->fd < 0)
		return errno == EEXIST ? fail_as_busy(file, err) : fail(file, -errno, err);
	if (!lock_draft(file->fd, place->folder, draft))
		return fail_as_busy(file, err);
	memcpy(file->draft, draft, sizeof(draft));
	file->lock = fcntl(file->fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (file->lock < 0)
		return fail(file, -errno, err);
	/* Some file systems have no owners, or will not take root's word for them. */
	if (sudo_user(&user, &group) && fchown(file->fd, user, group) < 0 && errno == EDQUOT)
		return fail(file, -errno, err);
	return 0;
}

/* A report whose -o names its own input by mistake must not destroy it. */
static bool holds_a_recording(const struct safe_path *place)
{
	AUTO_CLOSE int fd =
		openat(place->folder, place->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	char magic[8];

	return fd >= 0 && read(fd, magic, sizeof(magic)) == sizeof(magic) &&
	       (!memcmp(magic, "\x89LBRSTK\n", sizeof(magic)) ||
		!memcmp(magic, "PERFILE2", sizeof(magic)));
}

/* Decides what becomes of the file that is at the path now. Another run's is left alone. */
static int look_at_old(struct output_file *file, struct error *err)
{
	const struct safe_path *place = &file->place;
	struct stat old;

	file->keeps_old = false;
	if (fstatat(place->folder, place->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (is_being_written(place->folder, place->name))
		return fail_as_busy(file, err);
	file->keeps_old =
		old.st_size > 0 && (file->kind == OUTPUT_RECORDING || holds_a_recording(place));
	if (file->keeps_old && is_being_written(place->folder, file->old_name))
		return fail_because(file, -EBUSY, "another lbrstack is writing its .old", err);
	if (!file->keeps_old && faccessat(place->folder, place->name, W_OK, AT_EACCESS) < 0)
		return fail(file, -errno, err);
	return 0;
}

static int open_path(struct output_file *file, const char *path, struct error *err)
{
	const struct safe_path *place = &file->place;
	const bool is_recording = file->kind == OUTPUT_RECORDING;
	struct stat old;

	if (safe_path_resolve(&file->place, path, err))
		return fail_because(file, err->code, err->message, err);
	if (fstatat(place->folder, place->name, &old, AT_SYMLINK_NOFOLLOW) < 0)
		old.st_mode = S_IFREG | 0666;
	if (!S_ISREG(old.st_mode))
		return open_in_place(file, &old, err);
	snprintf(file->old_name, sizeof(file->old_name), "%s.old", place->name);
	return open_draft(file, is_recording ? 0600 : old.st_mode & 0666, err)
		       ?: look_at_old(file, err);
}

int output_file_open(const char *path, enum output_kind kind, struct output_file **opened,
		     struct error *err)
{
	AUTO(output_file_release) struct output_file *file = malloc(sizeof(*file));
	const bool is_standard = strcmp(path, "-") == 0;

	if (!file)
		return error_no_memory(err);
	*file = (struct output_file){ .kind = kind, .place.folder = -1, .fd = -1, .lock = -1 };
	file->name = strdup(is_standard ? "standard output" : path);
	file->stream = fopencookie(file, "w", (cookie_io_functions_t){ .write = write_for_stream });
	if (!file->name || !file->stream)
		return error_no_memory(err);
	if (is_standard ? open_standard_output(file, err) : open_path(file, path, err))
		return err->code;
	if (kind != OUTPUT_TEXT && output_file_is_terminal(file))
		return error_usage(
			err, "%s is a terminal, and this format is binary; name a file with -o",
			file->name);
	*opened = take_pointer(file);
	return 0;
}

void output_file_free(struct output_file *file)
{
	if (!file)
		return;
	scope_fclose(&file->stream);
	scope_close(&file->fd);
	if (file->draft[0])
		unlinkat(file->place.folder, file->draft, 0);
	scope_close(&file->lock);
	safe_path_deinit(&file->place);
	free(file->name);
	free(file);
}

FILE *output_file_stream(const struct output_file *file)
{
	return file->stream;
}

int output_file_write(struct output_file *file, const void *bytes, size_t size, struct error *err)
{
	return write_without_signals(file, bytes, size) ? fail(file, file->write_error, err) : 0;
}

void output_file_hurry_when(struct output_file *file, const volatile sig_atomic_t *flag)
{
	if (!file->draft[0])
		file->hurry = flag;
}

int output_file_commit(struct output_file *file, struct error *err)
{
	const struct safe_path *place = &file->place;
	const char *old = file->old_name;

	if (!file->draft[0])
		return 0;
	/* Another user's run has a draft of its own, and may have come first. */
	if (look_at_old(file, err))
		return err->code;
	if (file->keeps_old && renameat(place->folder, place->name, place->folder, old) < 0 &&
	    errno != ENOENT)
		return error_set(err, -errno, "cannot keep %s as %s: %s; move it, or %s",
				 file->name, old, strerror(errno), remedy_for(-errno));
	if (renameat(place->folder, file->draft, place->folder, place->name) < 0)
		return fail(file, -errno, err);
	file->draft[0] = '\0';
	return 0;
}

int output_file_finish(struct output_file *file, struct error *err)
{
	fflush(file->stream);
	/* A network file system may report a failed write only now. */
	if (close(take_fd(&file->fd)) < 0 && errno != EINTR && !file->write_error)
		file->write_error = -errno;
	if (file->write_error)
		return fail(file, file->write_error, err);
	return output_file_commit(file, err);
}

const char *output_file_name(const struct output_file *file)
{
	return file->name;
}

uint64_t output_file_size(const struct output_file *file)
{
	return file->size;
}

bool output_file_is_terminal(const struct output_file *file)
{
	return isatty(file->fd);
}
