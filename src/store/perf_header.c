#include "store/perf_header.h"

#include "base/hash.h"
#include "base/scope.h"
#include "base/text.h"

#define PIPE_HEADER_SIZE 16
#define BUILD_ID_HAS_SIZE (1U << 15)
#define UPDATE_NAME 2

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_CPUDESC = 8,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_PMU_CAPS = 31,
	FEATURE_LIMIT
};

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size, attr_size;
	struct file_section attrs, data, event_types;
	uint64_t features[4];
};

struct event_id {
	uint64_t id;
	uint32_t event;
};

struct known_build_id {
	uint64_t path_hash;
	struct build_id id;
};

void perf_header_deinit(struct perf_header *header)
{
	array_deinit(&header->events);
	table_deinit(&header->events_by_id);
	table_deinit(&header->build_ids);
}

void perf_header_set_start(struct perf_header *header, uint64_t time)
{
	header->run->start_time = time;
	header->run->start_epoch_time =
		time && header->epoch_offset ? time + header->epoch_offset : 0;
}

struct perf_source_event *perf_header_find_event(const struct perf_header *header, uint64_t id)
{
	const struct event_id *entry = table_find(&header->events_by_id, &id);

	return entry ? &header->events.items[entry->event] : NULL;
}

struct build_id perf_header_build_id(const struct perf_header *header, const char *path)
{
	const uint64_t hash = hash_bytes(path, strlen(path));
	const struct known_build_id *entry = table_find(&header->build_ids, &hash);

	return entry ? entry->id : (struct build_id){ 0 };
}

/* For a file that was cut before its own names. */
static void name_by_config(struct perf_source_event *event)
{
	static const char *const names[][7] = {
		[PERF_TYPE_HARDWARE] = { "cycles", "instructions", "cache-references",
					 "cache-misses", "branches", "branch-misses",
					 "bus-cycles" },
		[PERF_TYPE_SOFTWARE] = { "cpu-clock", "task-clock", "page-faults",
					 "context-switches", "cpu-migrations", "minor-faults",
					 "major-faults" },
	};
	const uint32_t type = event->attr.type;
	const uint32_t generic =
		(uint32_t)event->attr.config; /* the upper half names a hybrid PMU */

	if (type < COUNT_OF(names) && generic < COUNT_OF(names[0]))
		snprintf(event->name, sizeof(event->name), "%s", names[type][generic]);
	else
		snprintf(event->name, sizeof(event->name), "type%u/config=%#llx/", type,
			 event->attr.config);
}

static uint32_t sources_of(const struct perf_layout *layout)
{
	uint32_t sources = layout->has_user_chain ? SOURCE_BIT(SOURCE_FP) : 0;

	if (layout->sample_type & PERF_SAMPLE_STACK_USER)
		sources |= SOURCE_BIT(SOURCE_FP) | SOURCE_BIT(SOURCE_CFI);
	if ((layout->sample_type & PERF_SAMPLE_BRANCH_STACK) &&
	    (layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
		sources |= SOURCE_BIT(SOURCE_LBR);
	return sources;
}

/* An attribute may be smaller or larger than the one we know. It has only ever grown at its end. */
static void add_event(struct perf_header *header, struct cursor attr, struct cursor ids)
{
	struct perf_source_event event = { 0 };

	memcpy(&event.attr, attr.at, MIN(attr.left, sizeof(event.attr)));
	perf_layout_init(&event.layout, &event.attr, 0);
	event.layout.is_foreign = header->is_foreign;
	event.layout.ring_loss = LOSS_BUFFER_FULL; /* perf's events all share one ring */
	name_by_config(&event);
	header->run->sources |= sources_of(&event.layout);
	header->out_of_memory |= !array_push(&header->events, event);
	while (ids.left >= sizeof(uint64_t) && !header->out_of_memory) {
		const uint64_t id = cursor_u64(&ids);
		struct event_id *entry = table_add(&header->events_by_id, &id, NULL);

		header->out_of_memory = !entry;
		if (entry)
			entry->event = header->events.count - 1;
	}
}

static const char *read_string(struct cursor *cursor)
{
	struct cursor padded = cursor_slice(cursor, cursor_u32(cursor));

	return cursor_string(&padded);
}

static void read_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
	static const uint8_t zeros[BUILD_ID_MAX];
	const uint8_t cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct build_id id = { .size = BUILD_ID_MAX };

	cursor_take(&body, sizeof(uint32_t)); /* the pid of a guest */

	const uint8_t *bytes = cursor_take(&body, BUILD_ID_MAX + sizeof(uint32_t));
	const char *path = cursor_string(&body);

	if (body.failed || cpu_mode >= PERF_RECORD_MISC_GUEST_KERNEL)
		return;
	/* Before 5.11, a shorter id was only padded with zeros. */
	if (misc & BUILD_ID_HAS_SIZE)
		id.size = MIN(bytes[BUILD_ID_MAX], BUILD_ID_MAX);
	else
		while (id.size &&
		       !memcmp(bytes + id.size - sizeof(uint32_t), zeros, sizeof(uint32_t)))
			id.size -= sizeof(uint32_t);
	memcpy(id.bytes, bytes, id.size);

	const uint64_t hash = hash_bytes(path, strlen(path));
	struct known_build_id *entry = table_add(&header->build_ids, &hash, NULL);

	header->out_of_memory |= !entry;
	if (entry)
		entry->id = id;
}

static void read_build_ids(struct perf_header *header, struct cursor *cursor)
{
	while (cursor->left) {
		cursor_take(cursor, sizeof(uint32_t)); /* the type */

		const uint16_t misc = cursor_u16(cursor);
		const uint64_t size = cursor_u16(cursor);

		read_build_id(header, misc,
			      cursor_slice(cursor, size - sizeof(struct perf_event_header)));
	}
}

static void rename_event(struct perf_source_event *event, const char *name)
{
	if (event && name[0])
		snprintf(event->name, sizeof(event->name), "%s", name);
}

static void read_event_names(struct perf_header *header, struct cursor *cursor)
{
	const uint32_t count = cursor_u32(cursor), attr_size = cursor_u32(cursor);

	for (uint32_t i = 0; i < count && !cursor->failed; i++) {
		cursor_take(cursor, attr_size);

		const uint64_t id_count = cursor_u32(cursor);
		const char *name = read_string(cursor);
		struct cursor ids = cursor_slice(cursor, id_count * sizeof(uint64_t));

		if (id_count)
			rename_event(perf_header_find_event(header, cursor_u64(&ids)), name);
		else if (i < header->events.count)
			rename_event(&header->events.items[i], name);
	}
}

static void read_command(struct run *run, struct cursor *cursor)
{
	const uint32_t count = cursor_u32(cursor);
	size_t length = 0;

	for (uint32_t i = 0; i < count && cursor->left && length < sizeof(run->command); i++) {
		const char *word = read_string(cursor);

		length += snprintf(run->command + length, sizeof(run->command) - length, "%s%s",
				   i ? " " : "", i ? word : text_file_name(word));
	}
}

static void read_architecture(struct perf_header *header, const char *name)
{
	header->is_foreign = name[0] && strcmp(name, "x86_64") != 0;
	array_for_each(event, &header->events)
		event->layout.is_foreign = header->is_foreign;
}

static void read_capabilities(struct run *run, struct cursor *cursor)
{
	for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
		const char *name = read_string(cursor);
		const uint32_t value = strtoul(read_string(cursor), NULL, 10);

		if (strcmp(name, "branches") == 0 && (run->sources & SOURCE_BIT(SOURCE_LBR)))
			run->lbr_depth = MAX(run->lbr_depth, value);
	}
}

static void read_feature(struct perf_header *header, uint64_t feature, struct cursor *cursor)
{
	struct run *run = header->run;

	switch (feature) {
	case FEATURE_BUILD_ID:
		read_build_ids(header, cursor);
		break;
	case FEATURE_HOSTNAME:
		snprintf(run->host, sizeof(run->host), "%s", read_string(cursor));
		break;
	case FEATURE_OSRELEASE:
		snprintf(run->kernel, sizeof(run->kernel), "%s", read_string(cursor));
		break;
	case FEATURE_CPUDESC:
		snprintf(run->cpu_model, sizeof(run->cpu_model), "%s", read_string(cursor));
		break;
	case FEATURE_ARCH:
		read_architecture(header, read_string(cursor));
		break;
	case FEATURE_CMDLINE:
		read_command(run, cursor);
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(header, cursor);
		break;
	case FEATURE_SAMPLE_TIME:
		perf_header_set_start(header, run->start_time ?: cursor_u64(cursor));
		break;
	case FEATURE_CLOCK_DATA:
		cursor_u64(cursor); /* a version, and which clock */
		header->epoch_offset = cursor_u64(cursor);
		header->epoch_offset -= cursor_u64(cursor);
		perf_header_set_start(header, run->start_time);
		break;
	case FEATURE_CPU_PMU_CAPS:
		read_capabilities(run, cursor);
		break;
	case FEATURE_PMU_CAPS:
		for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
			read_capabilities(run, cursor);
			read_string(cursor); /* the PMU's name */
		}
		break;
	default:
		break;
	}
}

static void read_attr_record(struct perf_header *header, struct cursor body)
{
	struct cursor start = body;

	cursor_take(&start, sizeof(uint32_t)); /* the type, ahead of the size */

	const struct cursor attr = cursor_slice(&body, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0);

	if (!attr.failed)
		add_event(header, attr, body);
}

void perf_header_take(struct perf_header *header, const struct perf_event_header *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record));

	if (record->type == PERF_TOOL_ATTR) {
		read_attr_record(header, body);
	} else if (record->type == PERF_TOOL_BUILD_ID) {
		read_build_id(header, record->misc, body);
	} else if (record->type == PERF_TOOL_FEATURE) {
		read_feature(header, cursor_u64(&body), &body);
	} else if (record->type == PERF_TOOL_EVENT_UPDATE && cursor_u64(&body) == UPDATE_NAME) {
		struct perf_source_event *event = perf_header_find_event(header, cursor_u64(&body));

		rename_event(event, cursor_string(&body));
	}
}

/* Returns NULL unless all of the section is in the file. */
static void *load_section(struct perf_header *header, const struct input *input,
			  struct file_section section)
{
	if (section.offset > input->size || section.size > input->size - section.offset)
		return NULL;

	AUTO_FREE void *bytes = malloc(section.size + 1);

	header->out_of_memory |= !bytes;
	return bytes && input_read_at(input, section.offset, bytes, section.size)
		       ? take_pointer(bytes)
		       : NULL;
}

static bool read_attrs(struct perf_header *header, const struct input *input,
		       const struct file_header *file)
{
	AUTO_FREE void *bytes = load_section(header, input, file->attrs);
	struct cursor attrs = cursor_over(bytes, file->attrs.size);
	uint64_t id_bytes_left = input->size; /* or lists that overlap could take for ever */

	if (!bytes || file->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section))
		return false;
	while (attrs.left >= file->attr_size) {
		const struct cursor attr =
			cursor_slice(&attrs, file->attr_size - sizeof(struct file_section));
		struct file_section place = { .offset = cursor_u64(&attrs) };

		place.size = cursor_u64(&attrs);

		AUTO_FREE void *ids =
			place.size <= id_bytes_left ? load_section(header, input, place) : NULL;

		if (!ids)
			return false;
		id_bytes_left -= place.size;
		add_event(header, attr, cursor_over(ids, place.size));
	}
	return header->events.count;
}

static void read_features(struct perf_header *header, const struct input *input, uint64_t present)
{
	uint64_t index_offset = header->data_end;

	for (int feature = 0; feature < FEATURE_LIMIT; feature++) {
		struct file_section place;

		if (!(present >> feature & 1))
			continue;

		AUTO_FREE void *bytes = input_read_at(input, index_offset, &place, sizeof(place))
						? load_section(header, input, place)
						: NULL;

		index_offset += sizeof(place);
		header->lacks_features |= !bytes;
		if (bytes)
			read_feature(header, feature, &(struct cursor){ bytes, place.size });
	}
}

static int refuse_header(const struct input *input, struct error *err)
{
	return error_set(
		err, -EBADMSG,
		"%s is a perf.data file whose header is cut or damaged; copy or record it again",
		input->name);
}

static int read_file_form(struct perf_header *header, struct input *input, struct error *err)
{
	struct file_header file;

	/* The build ids come after the samples that need them. */
	if (input_make_file(input, err))
		return err->code;
	if (!input_read_at(input, 0, &file, sizeof(file)) || file.size < sizeof(file) ||
	    !read_attrs(header, input, &file))
		return header->out_of_memory ? error_no_memory(err) : refuse_header(input, err);
	if (file.features[0] >> FEATURE_DIR_FORMAT & 1)
		return error_set(
			err, -ENOTSUP,
			"%s was written by `perf record --threads`; read it with `perf inject -i FOLDER -o - | lbrstack report -`",
			input->name);
	header->is_unfinished = !file.data.size;
	if (file.data.size && file.data.size < UINT64_MAX - file.data.offset) {
		header->data_end = file.data.offset + file.data.size;
		read_features(header, input, file.features[0]);
	}
	input_skip(input, file.data.offset);
	return header->out_of_memory ? error_no_memory(err) : 0;
}

int perf_header_read(struct perf_header *header, struct input *input, struct run *run,
		     struct error *err)
{
	struct cursor start = input_peek(input, PIPE_HEADER_SIZE);

	*header = (struct perf_header){ .run = run,
					.data_end = UINT64_MAX,
					.file_date = input->date,
					.events_by_id = TABLE_OF(struct event_id, id),
					.build_ids = TABLE_OF(struct known_build_id, path_hash) };
	cursor_u64(&start); /* the magic */
	if (cursor_u64(&start) != PIPE_HEADER_SIZE)
		return read_file_form(header, input, err);
	input_skip(input, PIPE_HEADER_SIZE);
	return 0;
}
