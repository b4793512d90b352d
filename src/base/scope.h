/* Guards that release a local when it leaves scope, so that an early return cannot leak. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_FREE AUTO(scope_free)
#define AUTO_CLOSE AUTO(scope_close)
#define AUTO_FCLOSE AUTO(scope_fclose)
#define AUTO_CLOSEDIR AUTO(scope_closedir)

/* Defines NAME_release, for AUTO(NAME_release) on a `struct NAME *`. */
#define DEFINE_RELEASE(name)                                    \
	static inline void name##_release(struct name **object) \
	{                                                       \
		name##_free(*object);                           \
	}

/* Hands a guarded pointer over to a new owner. */
#define take_pointer(guarded)                           \
	({                                              \
		__typeof__(guarded) taken_ = (guarded); \
		(guarded) = NULL;                       \
		taken_;                                 \
	})

static inline int take_fd(int *guarded)
{
	const int fd = *guarded;

	*guarded = -1;
	return fd;
}

static inline void scope_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void scope_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void scope_fclose(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

static inline void scope_closedir(DIR **directory)
{
	if (*directory)
		closedir(*directory);
}
