#include "store/recording_schema.h"

#define FIELD(type, member, ...)                                                                  \
	{                                                                                         \
		offsetof(struct type, member), sizeof(((struct type *)NULL)->member), __VA_ARGS__ \
	}
#define NUMBER(type, member, largest) FIELD(type, member, CODING_NUMBER, .max = (largest))
#define DELTA(type, member) FIELD(type, member, CODING_DELTA)
#define REFERENCE(type, member, kind) FIELD(type, member, CODING_REFERENCE, .target = (kind))

static const struct field module_fields[] = {
	REFERENCE(module, path, ENTRY_STRING),
	NUMBER(module, kind, MODULE_SCRIPT),
	FIELD(module, build_id, CODING_BUILD_ID),
	NUMBER(module, variant, UINT64_MAX),
};

static const struct field location_fields[] = {
	DELTA(location, address),
	REFERENCE(location, module, ENTRY_MODULE),
	NUMBER(location, version, UINT32_MAX),
	NUMBER(location, precision, IN_FUNCTION),
};

static const struct field function_fields[] = {
	REFERENCE(function, name, ENTRY_STRING),
	REFERENCE(function, full_name, ENTRY_STRING),
	REFERENCE(function, symbol, ENTRY_STRING),
	REFERENCE(function, module, ENTRY_MODULE),
};

static const struct field thread_fields[] = {
	DELTA(thread, pid),
	DELTA(thread, tid),
	REFERENCE(thread, comm, ENTRY_STRING),
	REFERENCE(thread, process_comm, ENTRY_STRING),
	REFERENCE(thread, cgroup, ENTRY_STRING),
	REFERENCE(thread, host, ENTRY_STRING),
};

static const struct field event_type_fields[] = {
	REFERENCE(event_type, name, ENTRY_STRING),
	NUMBER(event_type, unit, UNIT_FREED_BYTES),
};

#define SCHEMA(kind)                                                                      \
	{                                                                                 \
		kind##_fields, COUNT_OF(kind##_fields), offsetof(struct catalog, kind##s) \
	}

const struct entry_schema entry_schemas[ENTRY_FRAME] = {
	[ENTRY_MODULE] = SCHEMA(module),	 [ENTRY_LOCATION] = SCHEMA(location),
	[ENTRY_FUNCTION] = SCHEMA(function),	 [ENTRY_THREAD] = SCHEMA(thread),
	[ENTRY_EVENT_TYPE] = SCHEMA(event_type),
};

/* In the order of their sections. */
const struct field sample_columns[COLUMN_COUNT] = {
	DELTA(sample, time),
	DELTA(sample, period),
	NUMBER(sample, repeats, INT64_MAX),
	REFERENCE(sample, event_type, ENTRY_EVENT_TYPE),
	REFERENCE(sample, thread, ENTRY_THREAD),
	REFERENCE(sample, stack, ENTRY_FRAME),
	DELTA(sample, cpu),
	REFERENCE(sample, precise_location, ENTRY_LOCATION),
	REFERENCE(sample, waker, ENTRY_THREAD),
	REFERENCE(sample, waker_stack, ENTRY_FRAME),
	REFERENCE(sample, lone_stacks[LONE_LBR], ENTRY_FRAME),
	REFERENCE(sample, lone_stacks[LONE_FP], ENTRY_FRAME),
	REFERENCE(sample, lone_stacks[LONE_CFI], ENTRY_FRAME),
	NUMBER(sample, state, STATE_PREEMPTED),
	NUMBER(sample, flags, UINT8_MAX),
	REFERENCE(sample, lone_stacks[LONE_CODE], ENTRY_FRAME),
};

const struct field branch_fields[BRANCH_FIELD_COUNT] = {
	REFERENCE(branch_count, thread, ENTRY_THREAD),
	REFERENCE(branch_count, event_type, ENTRY_EVENT_TYPE),
	REFERENCE(branch_count, from, ENTRY_LOCATION),
	REFERENCE(branch_count, to, ENTRY_LOCATION),
	REFERENCE(branch_count, run_end, ENTRY_LOCATION),
	NUMBER(branch_count, kind, BRANCH_TRAP),
	NUMBER(branch_count, sums.count, INT64_MAX),
	NUMBER(branch_count, sums.judged, INT64_MAX),
	NUMBER(branch_count, sums.mispredicted, INT64_MAX),
	NUMBER(branch_count, sums.timed, INT64_MAX),
	NUMBER(branch_count, sums.cycles, INT64_MAX),
};
