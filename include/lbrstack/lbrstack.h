/*
 * liblbrstack: samples with whole, named stacks, from running processes or from files.
 *
 * A call that fails returns a negative errno, and lbrstack_last_error describes the failure.
 * A session belongs to one thread at a time.
 *
 * Structs and enums only ever grow at their end. Options start with their own size, and their zero
 * values are the defaults. Every other struct belongs to the library.
 */
#ifndef LBRSTACK_LBRSTACK_H
#define LBRSTACK_LBRSTACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LBRSTACK_API __attribute__((visibility("default")))

struct lbrstack_session;

/* Where a frame came from. GAP and TRUNCATED are marks, which stand for frames that are missing. */
enum lbrstack_source {
	LBRSTACK_SOURCE_IP = 1 << 0, /* the address at which the thread was interrupted */
	LBRSTACK_SOURCE_LBR = 1 << 1,
	LBRSTACK_SOURCE_FP = 1 << 2,
	LBRSTACK_SOURCE_CFI = 1 << 3,
	LBRSTACK_SOURCE_STITCH = 1 << 4,
	LBRSTACK_SOURCE_KERNEL = 1 << 5,
	LBRSTACK_SOURCE_GAP = 1 << 6,
	LBRSTACK_SOURCE_TRUNCATED = 1 << 7,
	LBRSTACK_SOURCE_CODE = 1 << 8,	  /* analysis of the instructions */
	LBRSTACK_SOURCE_RUNTIME = 1 << 9, /* the tables of an interpreter or a JIT */
};

enum lbrstack_mode {
	LBRSTACK_MODE_ON_CPU,
	LBRSTACK_MODE_OFF_CPU,
	LBRSTACK_MODE_WALL,
};

/* What to capture, as for `lbrstack record`. Lists of strings end in NULL, or are NULL. */
struct lbrstack_capture_options {
	size_t size;

	/* One target. A command may join `all`, and then only sets how long the run lasts. */
	char *const *command;
	const uint32_t *pids;
	size_t pid_count;
	const char *comm;
	const char *cgroup;
	bool all;
	const char *cpus; /* with `all`, such as "0-3,8" */

	uint64_t duration_ns;
	enum lbrstack_mode mode;
	uint32_t unwind; /* the sources of callers to insist on; 0 takes all there are */
	const char *const *events;
	const char *const *probes;
	uint64_t frequency, period; /* at most one of them */
};

/* How to name frames. */
struct lbrstack_symbol_options {
	size_t size;
	bool debug_info; /* also read DWARF, for inlined functions and source lines */
	bool debuginfod; /* ask the servers in DEBUGINFOD_URLS for it */
	const char *sysroot;
	const char *const *debug_dirs;
};

/* Strings come from other people's programs, and may hold any bytes. None is NULL. */
struct lbrstack_sample {
	uint64_t time_ns; /* live, on CLOCK_MONOTONIC */
	uint64_t period;  /* how many events it stands for; nanoseconds for clocks and sleeps */
	uint64_t count;	  /* how many samples it is: 1, or the weight of a line of folded text */
	const char *event;
	const char *comm;
	uint32_t pid, tid;
	uint32_t cpu; /* UINT32_MAX if unknown */
	bool is_off_cpu;
	bool is_complete; /* its stack has no mark */
};

struct lbrstack_frame {
	const char *function; /* or "libfoo.so+0x1a40", "[gap]", "[truncated]" */
	const char *library;  /* a path, "[kernel]", "[ext4]" or the like; "" in a mark */
	const char *file;     /* "" if unknown */
	const char *reason;   /* why a mark stands, such as "no-unwind-info"; otherwise "" */
	uint64_t address;     /* as the library's symbols give it; in a caller, inside the call */
	uint32_t line;	      /* 0 if unknown */
	enum lbrstack_source source;
	bool is_inlined; /* into the frame that follows */
};

struct lbrstack_totals {
	uint64_t samples, complete, lost;
	int command_status; /* as a shell gives it; 0 until the command has ended */
};

/*
 * Both of these copy the option structs, but the strings and lists in them must outlive the
 * session. `symbols` may be NULL.
 */

/* Sets everything up. Sampling, and the command, start at the first lbrstack_next_sample. */
LBRSTACK_API int lbrstack_open_live(const struct lbrstack_capture_options *capture,
				    const struct lbrstack_symbol_options *symbols,
				    struct lbrstack_session **session);

/* Reads recordings, perf.data files or folded text in turn. The list ends in NULL. */
LBRSTACK_API int lbrstack_open_files(const char *const *paths,
				     const struct lbrstack_symbol_options *symbols,
				     struct lbrstack_session **session);

/* Accepts NULL. A command that is still running is sent SIGTERM. */
LBRSTACK_API void lbrstack_close(struct lbrstack_session *session);

/*
 * Returns 1 with the next sample, 0 at the end, or -EAGAIN if a live session had none within
 * `timeout_ms`; a negative timeout waits for as long as it takes. The sample and its strings last
 * until the next call.
 */
LBRSTACK_API int lbrstack_next_sample(struct lbrstack_session *session, int timeout_ms,
				      const struct lbrstack_sample **sample);

/*
 * Walks the current sample's stack from its leaf, and returns NULL past its root. The frame lasts
 * until the next call, and its strings as long as the sample.
 */
LBRSTACK_API const struct lbrstack_frame *lbrstack_next_frame(struct lbrstack_session *session);

/* Ends a session after the samples already taken. Safe in a signal handler. */
LBRSTACK_API void lbrstack_stop(struct lbrstack_session *session);

/* Counts up to now. They last until the next call. */
LBRSTACK_API const struct lbrstack_totals *lbrstack_get_totals(struct lbrstack_session *session);

/* One line on this thread's last failure: its cause, and what to try. */
LBRSTACK_API const char *lbrstack_last_error(void);

/* Takes the notices of all sessions, such as fallbacks, in place of stderr. NULL undoes that. */
LBRSTACK_API void lbrstack_set_notice_handler(void (*handler)(void *context, const char *line),
					      void *context);

/* Such as "0.1.0". */
LBRSTACK_API const char *lbrstack_version(void);

#ifdef __cplusplus
}
#endif

#endif
