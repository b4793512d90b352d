#include "capture/bpf_decoder.h"

#include <string.h>

void bpf_decoder_deinit(struct bpf_decoder *decoder)
{
	array_deinit(&decoder->copy);
	free(decoder->runtime);
}

static bool is_owner(const struct record_head *owner, const struct record_head *head)
{
	return owner->time == head->time && owner->tid == head->tid;
}

/* A stack's pieces have one time, so the queue puts no other record of their ring between them. */
static void add_piece(struct bpf_decoder *decoder, const struct piece_record *piece)
{
	if (!is_owner(&decoder->owner, &piece->head))
		decoder->copy.count = 0;
	decoder->owner = piece->head;
	if (piece->offset < decoder->copy.count)
		return;

	const size_t hole = piece->offset - decoder->copy.count;

	if (!array_reserve(&decoder->copy, hole + piece->size))
		return;
	memset(decoder->copy.items + decoder->copy.count, 0, hole);
	memcpy(decoder->copy.items + piece->offset, piece->bytes, piece->size);
	decoder->copy.count = piece->offset + piece->size;
}

static void keep_branches(struct bpf_decoder *decoder, const struct piece_record *piece)
{
	decoder->branch_owner = piece->head;
	decoder->branch_count = MIN(piece->size / sizeof(*decoder->branches), MAX_BRANCHES);
	memcpy(decoder->branches, piece->bytes, decoder->branch_count * sizeof(*decoder->branches));
}

static void keep_runtime_frames(struct bpf_decoder *decoder, const struct runtime_record *record)
{
	const size_t word_count = ITEM_WORDS * record->item_count + record->slot_count;

	if (!decoder->runtime)
		decoder->runtime = malloc(sizeof(*record));
	if (decoder->runtime)
		memcpy(decoder->runtime, record,
		       offsetof(struct runtime_record, words) + word_count * sizeof(uint64_t));
}

static void decode_runtime_part(const struct runtime_record *record, struct raw_sample *sample)
{
	sample->runtime = (struct runtime_items){ (const void *)record->words, record->item_count };
	sample->walked.slots =
		(struct address_list){ record->words + ITEM_WORDS * record->item_count,
				       record->slot_count };
}

static void decode_note(const struct note_record *record, struct event *event)
{
	event->kind = EVENT_RUNTIME_NOTE;
	event->note.identity = record->identity;
	event->note.bytes = record->bytes;
	event->note.size = record->size;
}

static void decode_waker(struct bpf_decoder *decoder, const struct waker *waker,
			 struct event *event)
{
	event->other.pid = waker->pid;
	event->other.tid = waker->tid;
	if (waker->comm[0])
		event->other.comm = memcpy(decoder->waker_comm, waker->comm, TASK_NAME_SIZE);
}

static void decode_sleep(struct bpf_decoder *decoder, const struct stack_record *record,
			 struct event *event)
{
	const struct sleep_record *deferred = &decoder->sleep;
	struct raw_sample *sample = &event->sample;
	bool is_preempted = record->is_preempted;

	event->kind = EVENT_SWITCH_OUT;
	sample->cpu_time = record->cpu_time;
	if (is_owner(&deferred->head, &record->head)) {
		sample->sleep.start = deferred->start;
		sample->sleep.weight = deferred->weight;
		sample->cpu = deferred->cpu;
		is_preempted = deferred->is_preempted;
		decode_waker(decoder, &deferred->waker, event);
	}
	sample->state = is_preempted ? STATE_PREEMPTED : STATE_BLOCKED;
}

static void decode_user_part(const struct bpf_decoder *decoder, const struct stack_record *record,
			     struct raw_sample *sample)
{
	if (record->form == FORM_WALKED) {
		sample->form = USER_STACK_WALKED;
		sample->walked = (struct walked_stack){ { record->words, record->user_count },
							record->end,
							record->generation,
							record->sequence,
							record->joins,
							record->held_count };
	} else if (record->form == FORM_COPIED) {
		const uint32_t walked_count = record->user_count - COPY_WORDS;
		const struct copy_words *copy = (const void *)(record->words + walked_count);

		sample->form = USER_STACK_COPIED;
		sample->walked = (struct walked_stack){ { record->words, walked_count },
							.generation = record->generation };
		sample->first_step = copy->first_step;
		sample->code = copy->code[0] ? copy->code : NULL;
		sample->registers = copy->registers;
		sample->known_registers = copy->known_registers;
		sample->user_ip = copy->registers[DWARF_RIP];
		sample->memory = decoder->copy.items;
		sample->memory_address = copy->address;
		sample->memory_size = is_owner(&decoder->owner, &record->head)
					      ? MIN(copy->size, decoder->copy.count)
					      : 0;
	}
}

static void decode_stack(struct bpf_decoder *decoder, const struct stack_record *record,
			 struct event *event)
{
	const uint64_t *kernel = record->words + record->user_count;
	const uint64_t *branches = kernel + record->kernel_count;
	struct raw_sample *sample = &event->sample;

	event->comm = memcpy(decoder->comm, record->comm, TASK_NAME_SIZE);
	*sample = (struct raw_sample){
		.event_type = record->head.event,
		.cpu = decoder->cpu,
		.period = record->period,
		.has_tracer_frames = record->has_tracer_frames,
		.kernel = { kernel, record->kernel_count },
		.branches = (const struct branch *)branches,
		.branch_count = record->branch_count,
		.chain = { branches + 2 * record->branch_count, record->chain_count },
	};
	decode_user_part(decoder, record, sample);
	if (decoder->runtime && is_owner(&decoder->runtime->head, &record->head))
		decode_runtime_part(decoder->runtime, sample);
	if (is_owner(&decoder->call.head, &record->head))
		sample->call = &decoder->call.values;
	if (is_owner(&decoder->branch_owner, &record->head))
		sample->history =
			(struct branch_history){ decoder->branches, decoder->branch_count };
	if (record->head.kind == RECORD_SWITCH_OUT) {
		decode_sleep(decoder, record, event);
	} else if (record->head.kind == RECORD_WAKING) {
		event->kind = EVENT_WAKING;
		event->other.tid = record->woken_tid;
	}
}

bool bpf_decode(struct bpf_decoder *decoder, const void *record, struct event *event)
{
	const struct record_head *head = record;

	if (head->kind == RECORD_STACK_PIECE) {
		add_piece(decoder, record);
		return false;
	}
	if (head->kind == RECORD_BRANCHES) {
		keep_branches(decoder, record);
		return false;
	}
	if (head->kind == RECORD_RUNTIME_FRAMES) {
		keep_runtime_frames(decoder, record);
		return false;
	}
	if (head->kind == RECORD_CALL) {
		decoder->call = *(const struct call_record *)record;
		return false;
	}
	if (head->kind == RECORD_SLEEP) {
		decoder->sleep = *(const struct sleep_record *)record;
		return false;
	}
	event->kind = EVENT_SAMPLE;
	event->pid = head->pid;
	event->tid = head->tid;
	event->time = head->time;
	event->switch_count = head->switch_count;
	event->comm = event->other.comm = NULL;
	if (head->kind == RECORD_RUNTIME_NOTE) {
		decode_note(record, event);
		return true;
	}
	if (head->kind == RECORD_FREE) {
		event->kind = EVENT_FREE;
		event->freed_block = ((const struct call_record *)record)->values.result;
		return true;
	}
	if (head->kind != RECORD_SWITCH_IN && head->kind != RECORD_SWITCH) {
		decode_stack(decoder, record, event);
		return true;
	}
	event->kind = EVENT_SWITCH_IN;
	decode_waker(decoder, &((const struct switch_in_record *)record)->waker, event);
	return true;
}
