#include "capture/rings.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/scope.h"
#include "bpf/abi.h"

#define QUEUE_CAP (24 << 20)
/* Copied stacks are large, and come just while the reader is busy building their rules. */
#define MAX_ROOM_FOR_COPIES (104 << 20)
#define MIN_RING_SIZE (64 << 10)
#define MAX_RECORD (UINT16_MAX + 1)
#define MAX_MAPPING_RECORD (PATH_MAX + 256)
/* A record of BPF follows perf's header and its own size. */
#define BPF_RECORD_OFFSET (sizeof(struct perf_event_header) + sizeof(uint32_t))

struct ring {
	int fd, group;
	uint32_t cpu;
	const struct perf_layout *layout;
	struct perf_event_mmap_page *page;
};

struct rings {
	ARRAY(struct ring) all;
	int group_count;
	int wakeup_fd, quit_fd;
	struct pollfd *polled;
	pthread_t thread;
	bool is_started;

	pthread_mutex_t lock; /* guards the rings' tails and the rest of this */
	struct event_queue *queue;
	uint64_t unqueued;
	size_t room_for_copies; /* since the reader last caught up */
	uint64_t wrapped[MAX_RECORD / sizeof(uint64_t)];
};

struct rings *rings_new(void)
{
	struct rings *rings = calloc(1, sizeof(*rings));

	if (!rings)
		return NULL;
	rings->wakeup_fd = rings->quit_fd = -1;
	pthread_mutex_init(&rings->lock, NULL);
	rings->queue = event_queue_new(QUEUE_CAP);
	if (rings->queue)
		return rings;
	rings_free(rings);
	return NULL;
}

static void close_from(struct rings *rings, size_t first)
{
	while (rings->all.count > first) {
		const struct ring *ring = &rings->all.items[--rings->all.count];

		munmap(ring->page, ring->page->data_offset + ring->page->data_size);
		close(ring->fd);
	}
}

void rings_free(struct rings *rings)
{
	if (!rings)
		return;
	if (rings->is_started) {
		eventfd_write(rings->quit_fd, 1);
		pthread_join(rings->thread, NULL);
	}
	close_from(rings, 0);
	scope_close(&rings->wakeup_fd);
	scope_close(&rings->quit_fd);
	array_deinit(&rings->all);
	event_queue_free(rings->queue);
	pthread_mutex_destroy(&rings->lock);
	free(rings->polled);
	free(rings);
}

/* A ring of other events belongs to an idle one on this thread, so that it outlives any target. */
static int open_ring(struct rings *rings, const struct ring_group *group, size_t size, uint32_t cpu)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = group->layout ? PERF_COUNT_SW_DUMMY : PERF_COUNT_SW_BPF_OUTPUT,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_RAW,
		.disabled = !!group->layout,
		.exclude_kernel = !!group->layout,
		.watermark = 1,
		.wakeup_watermark = group->wakes_at_once ? 1 : size / 4,
	};
	AUTO_CLOSE int fd = perf_open(&attr, group->layout ? THIS_TASK : ANY_TASK, (int)cpu);

	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;
	if (!array_reserve(&rings->all, 1))
		return -ENOMEM;

	void *page = mmap(NULL, PAGE_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return -ENOBUFS;
	rings->all.items[rings->all.count++] =
		(struct ring){ take_fd(&fd), rings->group_count, cpu, group->layout, page };
	return 0;
}

int rings_add_group(struct rings *rings, const struct ring_group *group, const id_list *cpus,
		    struct error *err)
{
	const size_t first = rings->all.count;
	size_t size = group->size;

	for (size_t i = 0; i < cpus->count;) {
		const int result = open_ring(rings, group, size, cpus->items[i++]);

		if (result == -ENOBUFS && size > MIN_RING_SIZE) {
			close_from(rings, first);
			size /= 2;
			i = 0;
		} else if (result == -ENOBUFS) {
			return error_set(
				err, result,
				"cannot lock memory for the sample buffers; raise `ulimit -l` or kernel.perf_event_mlock_kb");
		} else if (result < 0) {
			return perf_open_error(err, result, "a sample buffer");
		}
	}
	return rings->group_count++;
}

int rings_owner(const struct rings *rings, int group, uint32_t cpu)
{
	array_for_each(ring, &rings->all)
		if (ring->group == group && ring->cpu == cpu)
			return ring->fd;
	return -1;
}

/* The record at a position, copied to `wrapped` if it runs past the ring's end. */
static const struct perf_event_header *record_at(const struct ring *ring, uint64_t position,
						 uint64_t *wrapped)
{
	const char *data = (const char *)ring->page + ring->page->data_offset;
	const size_t offset = position & (ring->page->data_size - 1);
	const size_t room = ring->page->data_size - offset;
	const struct perf_event_header *header = (const void *)(data + offset);

	if (header->size <= room)
		return header;
	memcpy(wrapped, header, room);
	memcpy((char *)wrapped + room, data, header->size - room);
	return (const void *)wrapped;
}

/* Returns the position after the last record. */
static uint64_t show_records(const struct ring *ring, uint64_t *wrapped,
			     void (*show)(void *context, const struct perf_event_header *record),
			     void *context)
{
	const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

	for (uint64_t position = ring->page->data_tail; position < head;) {
		const struct perf_event_header *record = record_at(ring, position, wrapped);

		show(context, record);
		position += record->size;
	}
	return head;
}

void rings_peek(struct rings *rings, int group,
		void (*show)(void *context, const struct perf_event_header *record), void *context)
{
	array_for_each(ring, &rings->all)
		if (ring->group == group)
			show_records(ring, rings->wrapped, show, context);
}

struct emptying {
	struct rings *rings;
	const struct ring *ring;
	uint64_t filled;
	uint64_t last_time; /* of the last record before which there was room for any */
};

static void set_room_for_copies(struct rings *rings, size_t room)
{
	rings->room_for_copies = MIN(room, MAX_ROOM_FOR_COPIES);
	event_queue_set_cap(rings->queue, QUEUE_CAP + rings->room_for_copies);
}

static bool is_stack_piece(const void *record)
{
	struct record_head head;

	memcpy(&head, record, sizeof(head));
	return head.kind == RECORD_STACK_PIECE;
}

static void enqueue(void *context, const struct perf_event_header *header)
{
	struct emptying *emptying = context;
	const struct ring *ring = emptying->ring;
	struct queued_record record = { .bytes = header,
					.size = header->size,
					.tag = ring_tag(ring->group, ring->cpu) };

	if (ring->layout) {
		record.time = perf_record_time(ring->layout, header);
	} else if (header->type == PERF_RECORD_SAMPLE) {
		record.bytes = (const char *)header + BPF_RECORD_OFFSET;
		record.size -= BPF_RECORD_OFFSET;
		memcpy(&record.time, record.bytes, sizeof(record.time));
		if (is_stack_piece(record.bytes))
			set_room_for_copies(emptying->rings,
					    emptying->rings->room_for_copies + record.size);
	} else {
		return; /* a count of losses, which BPF keeps better itself */
	}
	/* A long record may be lost while shorter ones still fit. */
	emptying->filled += header->size;
	if (emptying->filled + MAX_MAPPING_RECORD <= ring->page->data_size + header->size)
		emptying->last_time = record.time;
	emptying->rings->unqueued += !event_queue_push(emptying->rings->queue, &record);
}

/* The kernel tells of a loss only once it is over, and by then the samples in it have been named.
 */
static void queue_overflow(struct rings *rings, const struct ring *ring, uint64_t time)
{
	static const struct perf_event_header overflow = { RING_OVERFLOW,
							   .size = sizeof(overflow) };
	const struct queued_record record = { .time = time,
					      .bytes = &overflow,
					      .size = sizeof(overflow),
					      .tag = ring_tag(ring->group, ring->cpu) };

	rings->unqueued += !event_queue_push(rings->queue, &record);
}

static void empty_ring(struct rings *rings, const struct ring *ring)
{
	struct emptying emptying = { rings, ring };
	const uint64_t old_tail = ring->page->data_tail;
	const uint64_t tail = show_records(ring, rings->wrapped, enqueue, &emptying);

	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
	if (ring->layout && ring->layout->ring_loss == LOSS_SIDEBAND &&
	    __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - old_tail +
			    MAX_MAPPING_RECORD >
		    ring->page->data_size)
		queue_overflow(rings, ring, emptying.last_time);
}

/* With the queue full it leaves the rings to overflow, and the kernel or BPF counts the losses. */
static void *keep_rings_empty(void *context)
{
	struct rings *rings = context;
	const size_t count = rings->all.count;

	/* A busy target must not keep this thread waiting. It takes CAP_SYS_NICE to succeed. */
	setpriority(PRIO_PROCESS, gettid(), -20);
	while (poll(rings->polled, count + 1, -1) < 0 || !rings->polled[count].revents) {
		pthread_mutex_lock(&rings->lock);
		for (size_t i = 0; i < count; i++) {
			if (rings->polled[i].revents && !event_queue_is_over_cap(rings->queue))
				empty_ring(rings, &rings->all.items[i]);
			if (rings->polled[i].revents & ~POLLIN)
				rings->polled[i].fd = -1;
		}
		pthread_mutex_unlock(&rings->lock);
		eventfd_write(rings->wakeup_fd, 1);
	}
	return NULL;
}

int rings_start(struct rings *rings, struct error *err)
{
	sigset_t all, before;

	rings->wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	rings->quit_fd = eventfd(0, EFD_CLOEXEC);
	if (rings->wakeup_fd < 0 || rings->quit_fd < 0)
		return perf_open_error(err, -errno, "an eventfd");
	rings->polled = calloc(rings->all.count + 1, sizeof(*rings->polled));
	if (!rings->polled)
		return error_no_memory(err);
	for (size_t i = 0; i <= rings->all.count; i++)
		rings->polled[i] = (struct pollfd){ i < rings->all.count ? rings->all.items[i].fd
									 : rings->quit_fd,
						    POLLIN };

	/* Signals must interrupt the reader, not this thread. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	const int failure = pthread_create(&rings->thread, NULL, keep_rings_empty, rings);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	rings->is_started = !failure;
	return failure ? error_system(err, -failure, "cannot start a thread") : 0;
}

int rings_wakeup_fd(const struct rings *rings)
{
	return rings->wakeup_fd;
}

uint64_t rings_collect(struct rings *rings)
{
	eventfd_t unused;

	eventfd_read(rings->wakeup_fd, &unused);
	pthread_mutex_lock(&rings->lock);
	array_for_each(ring, &rings->all)
		empty_ring(rings, ring);

	const uint64_t unqueued = rings->unqueued;

	pthread_mutex_unlock(&rings->lock);
	return unqueued;
}

/* Once the queue fits its usual cap again. */
static void give_back_room(struct rings *rings)
{
	const size_t room = rings->room_for_copies;

	set_room_for_copies(rings, 0);
	if (event_queue_is_over_cap(rings->queue))
		set_room_for_copies(rings, room);
}

bool rings_pop(struct rings *rings, uint64_t until, struct queued_record *record)
{
	pthread_mutex_lock(&rings->lock);

	const bool has_record = event_queue_pop(rings->queue, until, record);

	if (!has_record)
		give_back_room(rings);
	pthread_mutex_unlock(&rings->lock);
	return has_record;
}
