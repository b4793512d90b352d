#include "store/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/scope.h"

#define READ_SIZE ((size_t)256 * 1024)

static int explain_open_failure(const char *path, int code, struct error *err)
{
	const char *remedy = "check the path";

	if (code == -ENOENT)
		remedy = "check the path, or make a recording with `lbrstack record`";
	else if (code == -EACCES)
		remedy = "recordings are private, so read it as its owner";
	else if (code == -EISDIR)
		remedy = "name the files in it";
	return error_set(err, code, "cannot read %s: %s; %s", path, strerror(-code), remedy);
}

/* With --kcore or --threads, perf writes a folder, whose main file is "data". */
static int open_path(const char *path)
{
	const int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	const int inner = fd < 0 ? -1 : openat(fd, "data", O_RDONLY | O_NOCTTY | O_CLOEXEC);

	if (inner < 0)
		return fd;
	close(fd);
	return inner;
}

int input_open(struct input *input, const char *path, struct error *err)
{
	const bool is_standard = strcmp(path, "-") == 0;
	struct stat status;

	*input = (struct input){ .name = is_standard ? "standard input" : path };
	input->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
				: open_path(path);
	if (input->fd < 0 || fstat(input->fd, &status) < 0)
		return explain_open_failure(input->name, -errno, err);
	if (S_ISDIR(status.st_mode))
		return explain_open_failure(input->name, -EISDIR, err);
	if (isatty(input->fd))
		return error_usage(err, "%s is a terminal; name a file, or pipe one in",
				   input->name);

	const off_t origin = S_ISREG(status.st_mode) ? lseek(input->fd, 0, SEEK_CUR) : -1;

	if (origin >= 0 && origin < status.st_size) {
		input->is_file = true;
		input->origin = origin;
		input->date = nanoseconds_of(status.st_mtim);
		input->size = status.st_size - origin;
	}
	return 0;
}

void input_close(struct input *input)
{
	scope_close(&input->fd);
	array_deinit(&input->buffer);
	*input = (struct input){ .fd = -1 };
}

static size_t buffered(const struct input *input)
{
	return input->buffer.count - input->consumed;
}

static void read_more(struct input *input)
{
	if (input->consumed) {
		memmove(input->buffer.items, input->buffer.items + input->consumed,
			buffered(input));
		input->buffer.count -= input->consumed;
		input->consumed = 0;
	}
	if (!array_reserve(&input->buffer, READ_SIZE)) {
		input->failure = -ENOMEM;
		return;
	}

	const ssize_t size = read(input->fd, input->buffer.items + input->buffer.count, READ_SIZE);

	if (size > 0)
		input->buffer.count += size;
	else if (size == 0)
		input->has_ended = true;
	else if (errno == EAGAIN)
		poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, -1);
	else if (errno != EINTR)
		input->failure = -errno;
}

struct cursor input_peek(struct input *input, size_t size)
{
	while (buffered(input) < size && !input->has_ended && !input->failure)
		read_more(input);
	if (!buffered(input))
		return cursor_over("", 0);
	return cursor_over(input->buffer.items + input->consumed, buffered(input));
}

bool input_starts_with(struct input *input, const char *magic)
{
	const size_t size = strlen(magic);
	const struct cursor ahead = input_peek(input, size);

	return ahead.left >= size && memcmp(ahead.at, magic, size) == 0;
}

bool input_skip(struct input *input, uint64_t size)
{
	while (size) {
		const size_t step = MIN(size, input_peek(input, 1).left);

		if (!step)
			return false;
		input->consumed += step;
		input->offset += step;
		size -= step;
	}
	return true;
}

bool input_wait(const struct input *input, int timeout_ms)
{
	return input->is_file || input->has_ended || input->failure || buffered(input) ||
	       poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, timeout_ms) > 0;
}

int input_make_file(struct input *input, struct error *err)
{
	if (input->is_file)
		return 0;

	const char *folder = getenv("TMPDIR") ?: "/var/tmp";
	AUTO_CLOSE int fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	uint64_t size = 0;

	for (struct cursor ahead; (ahead = input_peek(input, 1)).left;) {
		const ssize_t written = fd < 0 ? -1 : pwrite(fd, ahead.at, ahead.left, (off_t)size);

		if (written < 0)
			return error_set(
				err, -errno,
				"cannot keep a copy of %s in %s: %s; name the file itself, or set TMPDIR",
				input->name, folder, strerror(errno));
		input_skip(input, written);
		size += written;
	}
	if (input_check(input, err))
		return err->code;

	const char *name = input->name;

	input_close(input);
	*input = (struct input){ .name = name, .fd = take_fd(&fd), .is_file = true, .size = size };
	return 0;
}

bool input_read_at(const struct input *input, uint64_t offset, void *bytes, size_t size)
{
	return input->is_file && offset <= input->size && size <= input->size - offset &&
	       pread(input->fd, bytes, size, (off_t)(input->origin + offset)) == (ssize_t)size;
}

int input_check(const struct input *input, struct error *err)
{
	if (input->failure == -ENOMEM)
		return error_no_memory(err);
	return input->failure ? error_system(err, input->failure, "cannot read %s", input->name)
			      : 0;
}
