#include "store/series.h"

#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/safe_path.h"

#define MS_PER_SECOND 1000

void series_deinit(struct series *series)
{
	array_for_each(member, &series->finished)
		free(member->path);
	array_deinit(&series->finished);
}

static int open_member(struct series *series, struct output_file **output, struct error *err)
{
	/* Names stay distinct and in order even if the date is set back. */
	series->last_stamp = MAX(series->last_stamp + 1, clock_read(CLOCK_REALTIME) / NS_PER_MS);

	const time_t seconds = (time_t)(series->last_stamp / MS_PER_SECOND);
	char date[32], path[PATH_MAX + sizeof(date)];
	struct tm parts;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	snprintf(path, sizeof(path), "%s.%s.%03uZ", series->path, date,
		 (unsigned)(series->last_stamp % MS_PER_SECOND));
	return output_file_open(path, OUTPUT_RECORDING, output, err);
}

int series_open_next(struct series *series, struct output_file **output, struct error *err)
{
	int result = -EBUSY;

	/* Another run with the same path may begin a file in the same millisecond. */
	for (int tries = 0; tries < MS_PER_SECOND && result == -EBUSY; tries++)
		result = open_member(series, output, err);
	return result;
}

/* The user may have moved the file away, and put another in its place. */
static void delete_member(const struct series_member *member)
{
	struct safe_path place;
	struct stat status;
	struct error err;

	if (safe_path_resolve(&place, member->path, &err))
		return;
	if (fstatat(place.folder, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
	    status.st_dev == member->device && status.st_ino == member->inode &&
	    status.st_mtim.tv_sec == member->written.tv_sec &&
	    status.st_mtim.tv_nsec == member->written.tv_nsec &&
	    unlinkat(place.folder, place.name, 0) < 0)
		log_notice("cannot delete %s: %s", member->path, strerror(errno));
	safe_path_deinit(&place);
}

int series_add(struct series *series, const struct output_file *output, struct error *err)
{
	struct stat status;

	if (!series->keep || lstat(output_file_name(output), &status) < 0)
		return 0;

	char *path = strdup(output_file_name(output));

	if (!path || !array_push(&series->finished,
				 (struct series_member){ path, status.st_dev, status.st_ino,
							 status.st_mtim })) {
		free(path);
		return error_no_memory(err);
	}
	if (series->finished.count > series->keep) {
		struct series_member *oldest = series->finished.items;

		delete_member(oldest);
		free(oldest->path);
		memmove(oldest, oldest + 1, --series->finished.count * sizeof(*oldest));
	}
	return 0;
}
