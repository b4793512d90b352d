#include "capture/sleepers.h"

#include <string.h>
#include <sys/uio.h>

#include "base/scope.h"
#include "capture/perf_open.h"

#define SIZE_WITHOUT_TOP (MAX_COPY_PAGES * PAGE_BYTES)
/* Stacks are copied in batches, each confirmed by one more pass of the iterator. */
#define BATCH_BYTES (8 << 20)

struct sleeper {
	uint32_t tid;
	struct sleeper_record record;
	size_t copy_offset, copy_size;
	size_t first_item, item_count;
};

struct census {
	const struct programs *programs;
	const struct runtime_loader *runtimes;
	struct sleep_starts starts;
	struct table before, after;
	ARRAY(uint8_t) copies;
	ARRAY(struct runtime_item) items;
	struct runtime_pass *pass;
};

static int list(const struct census *census, struct table *sleepers)
{
	AUTO_CLOSE int fd = programs_list_sleepers(census->programs, census->starts);
	AUTO_FCLOSE FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
	struct sleeper_record record;

	if (!stream)
		return fd < 0 ? fd : -errno;
	take_fd(&fd);
	table_deinit(sleepers);
	for (;;) {
		if (fread(&record, sizeof(record), 1, stream) == 1) {
			struct sleeper *sleeper = table_add(sleepers, &record.tid, NULL);

			if (!sleeper)
				return -ENOMEM;
			sleeper->record = record;
		} else if (feof(stream)) {
			return 0;
		} else if (errno == EAGAIN || errno == EINTR) {
			clearerr(stream);
		} else {
			return -errno;
		}
	}
}

static bool copy_stack(struct census *census, struct sleeper *sleeper)
{
	const struct sleeper_record *record = &sleeper->record;
	const uint64_t sp = record->registers[DWARF_RSP];
	const size_t size =
		record->stack_top ? MIN(record->stack_top - sp, MAX_COPY_SPAN) : SIZE_WITHOUT_TOP;

	sleeper->copy_offset = census->copies.count;
	if (!record->has_user_stack || record->is_foreign)
		return true;
	if (!array_reserve(&census->copies, size))
		return false;

	const struct iovec to = { census->copies.items + sleeper->copy_offset, size },
			   from = { (void *)sp, size };
	const ssize_t copied = process_vm_readv((pid_t)record->tid, &to, 1, &from, 1, 0);

	sleeper->copy_size = MAX(copied, 0);
	census->copies.count += sleeper->copy_size;
	return true;
}

/* Notes go to the sink at once. One whose thread turns out to have run is just never used. */
static int read_runtime_frames(struct census *census, struct sleeper *sleeper, uint64_t time,
			       const struct event_sink *sink, struct error *err)
{
	const struct sleeper_record *record = &sleeper->record;
	struct runtime_pass *pass = census->pass;
	const struct runtime *runtime =
		sleeper->copy_size
			? runtime_loader_find(census->runtimes, record->pid, &pass->runtime)
			: NULL;
	int result = 0;

	if (!runtime || !runtime->read_frames)
		return 0;
	pass->exec_id = runtime_mix(time, record->tid);
	pass->thread_pointer = record->thread_pointer;
	memcpy(pass->registers, record->registers, sizeof(pass->registers));
	pass->stack_top = record->stack_top;
	pass->record.head = (struct record_head){ time, record->pid, record->tid };
	pass->record.item_count = pass->subject_count = 0;
	runtime->read_frames(pass);
	sleeper->first_item = census->items.count;
	sleeper->item_count = pass->record.item_count;
	if (!array_extend(&census->items, sleeper->first_item + sleeper->item_count + 1))
		return error_no_memory(err);
	memcpy(census->items.items + sleeper->first_item, pass->record.words,
	       sleeper->item_count * sizeof(struct runtime_item));
	for (uint32_t i = 0; i < pass->subject_count && result == 0; i++) {
		pass->subject = pass->subjects[i];
		if (runtime->describe(pass))
			result = sink->take(
				sink->context,
				&(struct event){ EVENT_RUNTIME_NOTE, record->pid, record->tid, time,
						 .note = { pass->subject.identity, pass->note.bytes,
							   pass->note.size } },
				err);
	}
	return result;
}

static struct event describe(const struct census *census, const struct sleeper *sleeper)
{
	const struct sleeper_record *record = &sleeper->record;
	struct event event = { EVENT_SWITCH_OUT, record->pid, record->tid,
			       .switch_count = record->switch_count };

	event.sample = (struct raw_sample){
		.cpu = CPU_UNKNOWN,
		.sleep.start = record->start,
		.state = record->is_preempted ? STATE_PREEMPTED : STATE_BLOCKED,
		.is_foreign = record->is_foreign,
		.user_ip = record->registers[DWARF_RIP],
		.kernel = { record->kernel, record->kernel_count },
		.has_tracer_frames = true,
		.known_registers = (1U << REGISTER_COUNT) - 1,
		.registers = record->registers,
		.memory = sleeper->copy_size ? census->copies.items + sleeper->copy_offset : NULL,
		.memory_address = record->registers[DWARF_RSP],
		.memory_size = sleeper->copy_size,
	};
	if (sleeper->item_count)
		event.sample.runtime =
			(struct runtime_items){ census->items.items + sleeper->first_item,
						sleeper->item_count };
	if (record->has_user_stack)
		event.sample.form = record->is_foreign ? USER_STACK_LISTED : USER_STACK_COPIED;
	return event;
}

/* Takes one batch from index `*next` on. */
static int take_batch(struct census *census, uint32_t *next, const struct event *common,
		      const struct event_sink *sink, struct error *err)
{
	uint32_t end = *next;

	census->copies.count = census->items.count = 0;
	for (; end < census->before.count && census->copies.count < BATCH_BYTES; end++) {
		struct sleeper *sleeper = table_at(&census->before, end);

		if (!copy_stack(census, sleeper))
			return error_no_memory(err);
		if (read_runtime_frames(census, sleeper, common->time, sink, err) < 0)
			return err->code;
	}

	int result = list(census, &census->after);

	if (result < 0)
		return perf_open_error(err, result, "the task iterator");
	for (; *next < end && result == 0; ++*next) {
		const struct sleeper *sleeper = table_at(&census->before, *next);
		const struct sleeper *later = table_find(&census->after, &sleeper->tid);

		/* One that has run may have changed its stack. Its next sleep is seen anyway. */
		if (!later || later->record.switch_count != sleeper->record.switch_count)
			continue;

		struct event event = describe(census, sleeper);

		event.time = common->time;
		event.sample.event_type = common->sample.event_type;
		result = sink->take(sink->context, &event, err);
	}
	return result;
}

int sleepers_describe(const struct programs *programs, const struct runtime_loader *runtimes,
		      struct sleep_starts starts, const struct event *common,
		      const struct event_sink *sink, struct error *err)
{
	AUTO_FREE struct runtime_pass *pass = calloc(1, sizeof(*pass));

	if (!pass)
		return error_no_memory(err);

	struct census census = { programs,
				 runtimes,
				 starts,
				 TABLE_OF(struct sleeper, tid),
				 TABLE_OF(struct sleeper, tid),
				 .pass = pass };
	int result = list(&census, &census.before);

	if (result < 0)
		perf_open_error(err, result, "the task iterator");
	for (uint32_t next = 0; result == 0 && next < census.before.count;)
		result = take_batch(&census, &next, common, sink, err);
	table_deinit(&census.before);
	table_deinit(&census.after);
	array_deinit(&census.copies);
	array_deinit(&census.items);
	return result;
}
