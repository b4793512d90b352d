#include "perf/perf_record.h"

#include <sys/sysmacros.h>

#include "base/cursor.h"

/* Newer than the headers that the build may have. */
#define FORMAT_LOST (1U << 4)	   /* Linux 6.0 */
#define BRANCH_COUNTERS (1U << 19) /* 6.8 */
#define RECORD_DEFERRED_CHAIN 22   /* 6.19 */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define REGS_ABI_SIMD UINT64_C(4) /* 7.3 */

#define DEFAULT_MAX_CHAIN 127
#define WORD sizeof(uint64_t)
#define BRANCH_WORDS 3
#define SOME_BRANCH_KINDS                                                                      \
	(PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_ANY_RETURN |                         \
	 PERF_SAMPLE_BRANCH_IND_CALL | PERF_SAMPLE_BRANCH_ABORT_TX | PERF_SAMPLE_BRANCH_COND | \
	 PERF_SAMPLE_BRANCH_IND_JUMP | PERF_SAMPLE_BRANCH_CALL)

#define DWARF_RSP 7
#define DWARF_RIP 16

/* The fields that come before each of these in a sample, and after it in a trailer. */
#define BEFORE_TIME (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)
#define BEFORE_ID (BEFORE_TIME | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define AFTER_ID (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define AFTER_TIME (PERF_SAMPLE_ID | AFTER_ID)
#define AFTER_TID (PERF_SAMPLE_TIME | AFTER_TIME)

#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

void perf_layout_init(struct perf_layout *layout, const struct perf_event_attr *attr,
		      uint32_t event_type)
{
	const bool is_dummy =
		attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;

	*layout = (struct perf_layout){
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.branch_sample_type = attr->branch_sample_type,
		.user_registers = attr->sample_regs_user,
		.period = attr->freq || !attr->sample_period ? 1 : attr->sample_period,
		.event_type = event_type,
		.max_chain = attr->sample_max_stack ? attr->sample_max_stack : DEFAULT_MAX_CHAIN,
		.ring_loss = is_dummy || !attr->sample_period ? LOSS_SIDEBAND : LOSS_BUFFER_FULL,
		.has_trailer = attr->sample_id_all,
		.has_user_chain = (attr->sample_type & PERF_SAMPLE_CALLCHAIN) &&
				  !attr->exclude_callchain_user,
		.is_precise = attr->precise_ip,
		.is_user_only = attr->exclude_kernel,
		.uses_nmi = attr->type != PERF_TYPE_SOFTWARE &&
			    attr->type != PERF_TYPE_TRACEPOINT &&
			    attr->type != PERF_TYPE_BREAKPOINT,
	};
}

static size_t count_bits(uint64_t bits)
{
	return __builtin_popcountll(bits);
}

/* A word at a fixed place: behind the fields `before` in a sample, else ahead of those `after`. */
static uint64_t peek(const struct perf_layout *layout, const struct perf_event_header *header,
		     uint64_t field, uint64_t before, uint64_t after)
{
	const size_t words = header->size / WORD;
	const bool is_sample = header->type == PERF_RECORD_SAMPLE;
	const size_t skipped = count_bits(layout->sample_type & (is_sample ? before : after));
	uint64_t value;

	if (!(layout->sample_type & field) || (!is_sample && !layout->has_trailer) ||
	    skipped + 2 > words)
		return 0;
	memcpy(&value,
	       (const char *)header +
		       (is_sample ? (1 + skipped) * WORD : header->size - (1 + skipped) * WORD),
	       WORD);
	return value;
}

uint64_t perf_record_time(const struct perf_layout *layout, const struct perf_event_header *header)
{
	return peek(layout, header, PERF_SAMPLE_TIME, BEFORE_TIME, AFTER_TIME);
}

uint64_t perf_record_id(const struct perf_layout *layout, const struct perf_event_header *header)
{
	if (layout->sample_type & PERF_SAMPLE_IDENTIFIER)
		return peek(layout, header, PERF_SAMPLE_IDENTIFIER, 0, 0);
	return peek(layout, header, PERF_SAMPLE_ID, BEFORE_ID, AFTER_ID);
}

static const uint64_t *take_words(struct cursor *cursor, uint64_t count, size_t words_each)
{
	return cursor_take(cursor, count <= UINT16_MAX ? count * words_each * WORD : UINT64_MAX);
}

static uint64_t optional_word(struct cursor *cursor, bool is_present, uint64_t otherwise)
{
	return is_present ? cursor_u64(cursor) : otherwise;
}

static size_t counter_words(const struct perf_layout *layout)
{
	return 1 + count_bits(layout->read_format & (PERF_FORMAT_ID | FORMAT_LOST));
}

static void read_counters(const struct perf_layout *layout, struct cursor *cursor,
			  struct perf_record *record)
{
	const bool is_group = layout->read_format & PERF_FORMAT_GROUP;
	const uint64_t count = optional_word(cursor, is_group, 1);

	take_words(cursor, count_bits(layout->read_format & READ_TIMES), 1);
	record->counters = take_words(cursor, count, counter_words(layout));
	if (is_group && record->counters && (layout->read_format & PERF_FORMAT_ID))
		record->counter_count = count;
}

struct perf_counter perf_record_counter(const struct perf_layout *layout,
					const struct perf_record *record, uint32_t index)
{
	const uint64_t *words = record->counters + index * counter_words(layout);

	return (struct perf_counter){ .value = words[0], .id = words[1] };
}

/* Splits a call chain at its context marks. Those of guests and hypervisors are left out. */
static void read_chain(struct cursor *cursor, uint64_t context, struct perf_record *record)
{
	struct raw_sample *sample = &record->event.sample;
	const uint64_t count = cursor_u64(cursor);
	const uint64_t *words = take_words(cursor, count, 1);

	for (uint32_t start = 0, end; words && start < count; start = end + 1) {
		for (end = start; end < count && words[end] < PERF_CONTEXT_MAX; end++)
			continue;

		const struct address_list part = { words + start, end - start };

		if (context == PERF_CONTEXT_KERNEL && !sample->kernel.count)
			sample->kernel = part;
		if (context == PERF_CONTEXT_USER && !sample->chain.count)
			sample->chain = part;
		context = end < count ? words[end] : 0;
		if (context == CONTEXT_USER_DEFERRED && end + 1 < count) {
			record->awaits_chain = true;
			record->cookie = words[end + 1];
			return;
		}
	}
}

static void read_branches(const struct perf_layout *layout, struct cursor *cursor,
			  struct perf_record *record)
{
	const uint64_t filter = layout->branch_sample_type;
	const uint64_t count = cursor_u64(cursor);
	struct raw_sample *sample = &record->event.sample;

	optional_word(cursor, filter & PERF_SAMPLE_BRANCH_HW_INDEX, 0);

	const uint64_t *words = take_words(cursor, count, BRANCH_WORDS);

	if (filter & BRANCH_COUNTERS)
		take_words(cursor, count, 1);
	if (!words)
		return;
	if (!(filter & PERF_SAMPLE_BRANCH_CALL_STACK)) {
		sample->history =
			(struct branch_history){ (const void *)words, count,
						 (filter & SOME_BRANCH_KINDS) &&
							 !(filter & PERF_SAMPLE_BRANCH_ANY) };
		return;
	}
	sample->branches = record->branches;
	for (size_t i = 0; i < count && sample->branch_count < PERF_MAX_BRANCHES; i++) {
		const struct branch branch = { words[BRANCH_WORDS * i],
					       words[BRANCH_WORDS * i + 1] };

		if ((int64_t)branch.call_site > 0) /* else the kernel's, or an empty slot */
			record->branches[sample->branch_count++] = branch;
	}
}

/* Vector registers, and then their masks: a count and a width for each, and all the values. */
static void skip_simd_registers(struct cursor *cursor)
{
	const uint64_t vectors = cursor_u64(cursor), vector_words = cursor_u64(cursor);
	const uint64_t masks = cursor_u64(cursor), mask_words = cursor_u64(cursor);

	take_words(cursor, vectors, MIN(vector_words, UINT16_MAX));
	take_words(cursor, masks, MIN(mask_words, UINT16_MAX));
}

/* Returns the ABI of the thread's user half. */
static uint64_t read_registers(const struct perf_layout *layout, struct cursor *cursor,
			       struct perf_record *record)
{
	/* By DWARF number, the bit in perf's mask: see asm/perf_regs.h. */
	static const uint8_t bits[REGISTER_COUNT] = { 0,  3,  2,  1,  4,  5,  6,  7, 16,
						      17, 18, 19, 20, 21, 22, 23, 8 };
	const uint64_t mask = layout->user_registers;
	const uint64_t form = cursor_u64(cursor), abi = form & ~REGS_ABI_SIMD;
	const uint64_t *values = abi ? take_words(cursor, count_bits(mask), 1) : NULL;
	struct raw_sample *sample = &record->event.sample;

	if (form & REGS_ABI_SIMD)
		skip_simd_registers(cursor);
	if (!values || layout->is_foreign)
		return abi;
	sample->registers = record->registers;
	for (int number = 0; number < REGISTER_COUNT; number++) {
		const uint64_t bit = UINT64_C(1) << bits[number];

		record->registers[number] = mask & bit ? values[count_bits(mask & (bit - 1))] : 0;
		if (mask & bit)
			sample->known_registers |= 1U << number;
	}
	return abi;
}

static void read_stack_copy(struct cursor *cursor, struct raw_sample *sample)
{
	const uint64_t size = cursor_u64(cursor);
	const uint8_t *bytes = cursor_take(cursor, size);
	const uint64_t filled = optional_word(cursor, size, 0);

	if (filled > size)
		cursor_fail(cursor);
	if (!cursor->failed && (sample->known_registers & (1U << DWARF_RSP)) &&
	    (sample->known_registers & (1U << DWARF_RIP))) {
		sample->memory = bytes;
		sample->memory_size = filled;
		sample->memory_address = sample->registers[DWARF_RSP];
	}
}

/* No kernel function calls the entry code. An event for user mode can only have skidded there. */
static bool is_in_entry_code(const struct perf_layout *layout, uint64_t context,
			     const struct perf_record *record)
{
	const uint32_t depth = record->event.sample.kernel.count;

	if (!layout->uses_nmi || layout->is_foreign || record->awaits_chain)
		return false;
	return depth == 1 || (!depth && layout->is_user_only && context == PERF_CONTEXT_KERNEL);
}

/* Fills in the sampled address wherever the stacks lack it. */
static void place_address(const struct perf_layout *layout, uint64_t context,
			  struct perf_record *record)
{
	struct raw_sample *sample = &record->event.sample;
	/* A precise event may strike on one side of a system call and interrupt on the other. */
	const bool has_own_leaf =
		layout->is_precise && (sample->kernel.count || sample->chain.count);

	if (sample->known_registers & (1U << DWARF_RIP))
		sample->user_ip = sample->registers[DWARF_RIP];
	else if (context == PERF_CONTEXT_USER)
		sample->user_ip = record->address;
	if (sample->chain.count && !sample->memory_size)
		sample->user_ip = sample->chain.items[0];
	if (context == PERF_CONTEXT_KERNEL && record->address && !sample->kernel.count &&
	    !has_own_leaf)
		sample->kernel = (struct address_list){ &record->address, 1 };
	if (layout->is_precise && context)
		sample->precise_address = record->address;
}

static enum user_stack_form choose_form(const struct perf_layout *layout, bool lacks_registers,
					const struct perf_record *record)
{
	const struct raw_sample *sample = &record->event.sample;
	const bool is_idle = (layout->sample_type & PERF_SAMPLE_TID) && !record->event.pid;
	const bool lacks_chain = layout->has_user_chain && !record->awaits_chain &&
				 sample->kernel.count < layout->max_chain;

	if (!sample->user_ip && sample->kernel.count && (is_idle || lacks_registers || lacks_chain))
		return USER_STACK_NONE;
	if (sample->memory && !sample->is_foreign && (sample->memory_size || !sample->chain.count))
		return USER_STACK_COPIED;
	return USER_STACK_LISTED;
}

/* The chain's mark for where the event struck, or 0 for a guest or a hypervisor. */
static uint64_t context_of(const struct perf_event_header *header)
{
	switch (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_USER:
		return PERF_CONTEXT_USER;
	default:
		return 0;
	}
}

static void read_sample(const struct perf_layout *layout, uint64_t context, struct cursor *cursor,
			struct perf_record *record)
{
	const uint64_t has = layout->sample_type;
	struct raw_sample *sample = &record->event.sample;
	uint64_t abi = PERF_SAMPLE_REGS_ABI_64;

	optional_word(cursor, has & PERF_SAMPLE_IDENTIFIER, 0);
	record->address = optional_word(cursor, has & PERF_SAMPLE_IP, 0);
	take_words(cursor,
		   count_bits(has & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
				     PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
		   1);
	sample->event_type = layout->event_type;
	sample->cpu = (uint32_t)optional_word(cursor, has & PERF_SAMPLE_CPU, CPU_UNKNOWN);
	sample->period = optional_word(cursor, has & PERF_SAMPLE_PERIOD, layout->period);
	if (has & PERF_SAMPLE_READ)
		read_counters(layout, cursor, record);
	if (has & PERF_SAMPLE_CALLCHAIN)
		read_chain(cursor, context, record);
	if (has & PERF_SAMPLE_RAW)
		cursor_take(cursor, cursor_u32(cursor));
	if ((uintptr_t)cursor->at % WORD)
		cursor_fail(cursor);
	if (has & PERF_SAMPLE_BRANCH_STACK)
		read_branches(layout, cursor, record);
	if (has & PERF_SAMPLE_REGS_USER)
		abi = read_registers(layout, cursor, record);
	if (has & PERF_SAMPLE_STACK_USER)
		read_stack_copy(cursor, sample);
	sample->is_foreign = layout->is_foreign || abi == PERF_SAMPLE_REGS_ABI_32;
	sample->is_in_entry_code = is_in_entry_code(layout, context, record);
	place_address(layout, context, record);
	sample->form = choose_form(layout, abi == PERF_SAMPLE_REGS_ABI_NONE, record);
}

void perf_record_join_chain(struct perf_record *record, struct address_list chain)
{
	struct raw_sample *sample = &record->event.sample;

	record->awaits_chain = false;
	sample->chain = chain;
	if (chain.count && sample->form == USER_STACK_LISTED)
		sample->user_ip = chain.items[0];
}

static void read_file_identity(const struct perf_event_header *header, struct cursor *cursor,
			       struct mapping_event *mapping)
{
	if (header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t size = (uint8_t)cursor_u32(cursor);
		const void *bytes = cursor_take(cursor, BUILD_ID_MAX);

		if (bytes && size <= BUILD_ID_MAX) {
			memcpy(mapping->build_id.bytes, bytes, size);
			mapping->build_id.size = size;
		}
		return;
	}

	const uint32_t major = cursor_u32(cursor);

	mapping->device = makedev(major, cursor_u32(cursor));
	mapping->inode = cursor_u64(cursor);
	cursor_u64(cursor); /* the inode's generation */
}

static enum perf_record_kind read_mapping(const struct perf_event_header *header,
					  struct cursor *cursor, struct event *event)
{
	struct mapping_event *mapping = &event->mapping;

	event->kind = EVENT_MAPPING;
	event->pid = cursor_u32(cursor);
	event->tid = cursor_u32(cursor);
	mapping->start = cursor_u64(cursor);
	if (__builtin_add_overflow(mapping->start, cursor_u64(cursor), &mapping->end))
		mapping->end = UINT64_MAX;
	mapping->file_offset = cursor_u64(cursor);
	if (header->type == PERF_RECORD_MMAP2) {
		read_file_identity(header, cursor, mapping);
		cursor_u64(cursor); /* protection and flags */
	}
	mapping->path = cursor_string(cursor);
	if (context_of(header) == PERF_CONTEXT_KERNEL)
		return PERF_YIELDS_KERNEL_MAPPING;
	if (!context_of(header) || (header->misc & PERF_RECORD_MISC_MMAP_DATA) ||
	    mapping->start == mapping->end)
		return PERF_YIELDS_NOTHING;
	return PERF_YIELDS_EVENT;
}

static enum perf_record_kind read_kernel_symbol(struct cursor *cursor, struct event *event)
{
	struct mapping_event *function = &event->mapping;

	event->kind = EVENT_MAPPING;
	function->start = cursor_u64(cursor);
	function->end = function->start + cursor_u32(cursor);

	const uint16_t type = cursor_u16(cursor), flags = cursor_u16(cursor);

	function->path = cursor_string(cursor);
	if (type != PERF_RECORD_KSYMBOL_TYPE_BPF || (flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
		return PERF_YIELDS_NOTHING;
	return PERF_YIELDS_BPF_FUNCTION;
}

static void read_task(struct cursor *cursor, enum event_kind kind, struct event *event)
{
	event->kind = kind;
	event->pid = cursor_u32(cursor);
	event->other.pid = cursor_u32(cursor);
	event->tid = cursor_u32(cursor);
	event->other.tid = cursor_u32(cursor);
}

static void note_loss(struct event *event, enum loss_kind kind, uint64_t count)
{
	event->kind = EVENT_LOST;
	event->lost.kind = kind;
	event->lost.count = count;
}

static enum perf_record_kind read_body(const struct perf_layout *layout,
				       const struct perf_event_header *header,
				       struct cursor *cursor, struct perf_record *record)
{
	struct event *event = &record->event;

	switch (header->type) {
	case PERF_RECORD_SAMPLE:
		read_sample(layout, context_of(header), cursor, record);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return read_mapping(header, cursor, event);
	case PERF_RECORD_KSYMBOL:
		return read_kernel_symbol(cursor, event);
	case PERF_RECORD_COMM:
		event->kind = header->misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_COMM;
		event->pid = cursor_u32(cursor);
		event->tid = cursor_u32(cursor);
		event->comm = cursor_string(cursor);
		break;
	case PERF_RECORD_FORK:
		read_task(cursor, EVENT_FORK, event);
		break;
	case PERF_RECORD_EXIT:
		read_task(cursor, EVENT_EXIT, event);
		break;
	case PERF_RECORD_LOST:
		cursor_u64(cursor); /* the event's id */
		note_loss(event, layout->ring_loss, cursor_u64(cursor));
		break;
	case PERF_RECORD_LOST_SAMPLES:
		note_loss(event, LOSS_BUFFER_FULL, cursor_u64(cursor));
		break;
	case PERF_RECORD_THROTTLE:
		note_loss(event, LOSS_THROTTLED, 1);
		break;
	case RECORD_DEFERRED_CHAIN:
		record->cookie = cursor_u64(cursor);
		read_chain(cursor, PERF_CONTEXT_USER, record);
		return PERF_YIELDS_DEFERRED_CHAIN;
	default:
		return header->type && header->type < RECORD_DEFERRED_CHAIN ? PERF_YIELDS_NOTHING
									    : PERF_IS_UNKNOWN;
	}
	return PERF_YIELDS_EVENT;
}

enum perf_record_kind perf_record_parse(const struct perf_layout *layout,
					const struct perf_event_header *header,
					struct perf_record *record)
{
	struct cursor cursor = cursor_over(header, header->size);
	const uint64_t ids = peek(layout, header, PERF_SAMPLE_TID,
				  PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP, AFTER_TID);

	memset(record, 0, offsetof(struct perf_record, registers));
	record->event.pid = (uint32_t)ids;
	record->event.tid = ids >> 32;
	record->event.time = perf_record_time(layout, header);
	cursor_take(&cursor, sizeof(*header));

	const enum perf_record_kind kind = read_body(layout, header, &cursor, record);

	return cursor.failed ? PERF_IS_MALFORMED : kind;
}
