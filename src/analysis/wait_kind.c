#include "analysis/wait_kind.h"

#include <ctype.h>

/* Functions further from the wait than this are about the work, and not about the wait. */
#define TELLING_CALLERS 6

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const struct {
	const char *name;
	const char *const *kernel_parts; /* of the names of the kernel's functions that wait so */
	const char *const *caller_words; /* in the names of a program's functions that do */
} kinds[WAIT_KIND_COUNT] = {
	[WAIT_NONE] = { "running" },
	[WAIT_RUN_QUEUE] = { "run queue" },
	[WAIT_PAGE_FAULT] = { "page fault", NAMES("page_fault", "handle_mm_fault") },
	[WAIT_DISK] = { "disk", NAMES("io_schedule", "fsync", "fdatasync", "sync_file", "sys_sync",
				      "jbd2_", "ext4_", "xfs_", "btrfs_", "nfs_", "folio_wait",
				      "wait_on_page", "submit_bio", "blk_", "balance_dirty_pages",
				      "filemap_", "io_getevents") },
	[WAIT_NETWORK] = { "network",
			   NAMES("tcp_", "udp_", "inet_", "unix_", "sock_", "sk_wait", "skb_",
				 "recv", "sys_accept", "sys_connect"),
			   NAMES("recv", "socket", "accept", "connect", "read", "net", "netpoll") },
	[WAIT_PIPE] = { "pipe",
			NAMES("pipe_read", "pipe_write", "pipe_wait", "fifo_open", "eventfd_read"),
			NAMES("pipe") },
	[WAIT_TERMINAL] = { "terminal", NAMES("tty_") },
	[WAIT_LOCK] = { "lock",
			NAMES("futex", "mutex_lock", "rwsem_", "semtimedop", "flock", "fcntl_setlk",
			      "locks_lock"),
			NAMES("lock", "mutex", "rwlock") },
	[WAIT_TIMER] = { "timer", NAMES("nanosleep", "timerfd_read"),
			 NAMES("sleep", "usleep", "msleep") },
	[WAIT_CHILD] = { "child", NAMES("do_wait", "kernel_wait", "vfork"),
			 NAMES("pthread_join", "pthread_clockjoin") },
	[WAIT_SIGNAL] = { "signal", NAMES("sigsuspend", "sigtimedwait", "sys_pause", "signalfd_",
					  "do_signal_stop") },
	[WAIT_POLL] = { "poll", NAMES("epoll", "ep_poll", "select", "sys_poll", "ppoll",
				      "io_cqring_wait") },
	[WAIT_OTHER] = { "other" },
};

const char *wait_kind_name(enum wait_kind kind)
{
	return kinds[kind].name;
}

bool wait_classifier_init(struct wait_classifier *classifier, const struct view *view)
{
	*classifier = (struct wait_classifier){ view, calloc(view->catalog->locations.count, 1),
						calloc(view->labels.count, 1) };
	return classifier->by_location && classifier->by_label;
}

void wait_classifier_deinit(struct wait_classifier *classifier)
{
	free(classifier->by_location);
	free(classifier->by_label);
}

/* "lock" is a word of "spin_lock" and of "LWLockAcquire", but not of "clock" or "Block". */
static bool has_word(const char *name, const char *word)
{
	for (const char *at = name; (at = strcasestr(at, word)); at++) {
		const bool starts = at == name || isupper((unsigned char)*at) ||
				    !isalpha((unsigned char)at[-1]);

		if (starts && !islower((unsigned char)at[strlen(word)]))
			return true;
	}
	return false;
}

static enum wait_kind kind_of_name(const char *name, bool is_caller)
{
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		const char *const *sign =
			is_caller ? kinds[kind].caller_words : kinds[kind].kernel_parts;

		for (; sign && *sign; sign++)
			if (is_caller ? has_word(name, *sign) : !!strstr(name, *sign))
				return kind;
	}
	return WAIT_OTHER;
}

static enum wait_kind kind_of_location(const struct wait_classifier *classifier, uint32_t location)
{
	const struct catalog *catalog = classifier->view->catalog;
	const uint32_t name =
		catalog_function(catalog, catalog_real_function(catalog, location))->name;
	uint8_t *known = &classifier->by_location[location];

	return *known = *known ?: kind_of_name(catalog_string(catalog, name), false);
}

/* It reads the catalog's frames, which hold the kernel's even if the view hides them. */
static enum wait_kind kind_in_kernel(const struct wait_classifier *classifier, uint32_t stack)
{
	const struct catalog *catalog = classifier->view->catalog;
	const struct frame *frame = catalog_frame(catalog, stack);
	enum wait_kind kind = WAIT_OTHER;

	for (; catalog_location_is_kernel(catalog, frame->location);
	     frame = catalog_frame(catalog, frame->caller))
		kind = MIN(kind, kind_of_location(classifier, frame->location));
	/* If the kernel's names are hidden, the C library's name for the system call may tell. */
	return kind == WAIT_OTHER ? kind_of_location(classifier, frame->location) : kind;
}

/* A bit for each kind that the nearest callers speak of. */
static unsigned kinds_in_callers(const struct wait_classifier *classifier, uint32_t node)
{
	const struct view *view = classifier->view;
	unsigned found = 0;

	for (int seen = 0; node && seen < TELLING_CALLERS; node = view_node(view, node)->parent) {
		const struct label *label = view_node_label(view, node);
		uint8_t *known = &classifier->by_label[view_node(view, node)->label];

		if (label->kind != LABEL_USER)
			continue;
		*known = *known ?: kind_of_name(label->name, true);
		found |= 1U << *known;
		seen++;
	}
	return found;
}

/* epoll and its kin wait alike for a client, a lock or a time. Only the callers tell which. */
static enum wait_kind kind_of_poll(unsigned in_callers)
{
	static const enum wait_kind choices[] = { WAIT_LOCK, WAIT_TIMER, WAIT_PIPE, WAIT_NETWORK };

	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (in_callers & 1U << choices[i])
			return choices[i];
	return WAIT_POLL;
}

struct wait_class classify_wait(const struct wait_classifier *classifier,
				const struct view_stack *stack)
{
	const struct profile_entry *entry = view_entry(classifier->view, stack);

	if (entry->state != STATE_BLOCKED)
		return (struct wait_class){ entry->state == STATE_RUNNING ? WAIT_NONE
									  : WAIT_RUN_QUEUE };

	const unsigned in_callers = kinds_in_callers(classifier, stack->node);
	const enum wait_kind seen = kind_in_kernel(classifier, entry->stack);
	const bool joins_thread = seen == WAIT_LOCK && in_callers & 1U << WAIT_CHILD;
	const enum wait_kind kind = seen == WAIT_POLL ? kind_of_poll(in_callers)
				    : joins_thread    ? WAIT_CHILD
						      : seen;
	/* A futex also serves the condition variable on which a pool's threads wait for work. */
	const bool is_held_up = kind == WAIT_PAGE_FAULT || kind == WAIT_DISK ||
				(kind == WAIT_LOCK && in_callers & 1U << WAIT_LOCK);

	return (struct wait_class){ kind, .may_be_idle = !is_held_up };
}
