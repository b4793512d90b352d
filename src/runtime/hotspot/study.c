#include "runtime/hotspot/study.h"

#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "bpf/runtime/hotspot_layout.h"
#include "runtime/hotspot/tables.h"

#define NEWEST_RELEASE 25
#define MAX_INTERPRETER_SIZE (4 << 20)
#define MAX_CODE_CACHE_SIZE (4ULL << 30)
#define MAX_FLAGS 8192
#define MAX_FLAG_NAME 64
#define MAX_CALL_STUB_HALF 512

/* Machine code. */
#define PUSH_RAX "\x50"
#define MAKE_FRAME "\x55\x48\x8b\xec"
#define POP_RAX_AND_FIND_LOCALS "\x58\x4c\x8d\x74"
#define POP_RBP_AND_RETURN "\x5d\xc3"

/* A host's state. */
struct jvm {
	struct vm_tables *tables;
	uint32_t collections;  /* as last read */
	uint64_t counted_time; /* when that number was first read */
};

struct study {
	const struct vm_tables *tables;
	uint32_t tid, release;
	const char *missing; /* the first thing that the tables lack */
	struct java_layout layout;
};

static bool has(const struct study *study, const char *names)
{
	return vm_tables_find(study->tables, names) != VM_ABSENT;
}

static uint64_t need(struct study *study, const char *names)
{
	if (has(study, names))
		return vm_tables_find(study->tables, names);
	study->missing = study->missing ?: names;
	return 0;
}

static uint64_t read_pointer(struct study *study, uint64_t object, const char *member)
{
	return vm_read_number(study->tid, object + need(study, member), sizeof(uint64_t));
}

static uint32_t read_int(struct study *study, uint64_t object, const char *member)
{
	return vm_read_number(study->tid, object + need(study, member), sizeof(uint32_t));
}

static uint16_t in_block(struct study *study, const char *names)
{
	const uint64_t offset = need(study, "HeapBlock") + need(study, names);

	if (offset >= JAVA_MAX_HEADER)
		study->missing = study->missing ?: names;
	return offset;
}

/* Each release has either a pointer or an offset from the blob. */
static struct java_place pointer_or_offset(struct study *study, const char *pointer,
					   const char *offset)
{
	if (has(study, pointer))
		return (struct java_place){ .pointer = in_block(study, pointer) };
	return (struct java_place){ .offset = in_block(study, offset) };
}

/* From JDK 23 on, these lie outside the code cache. */
static void find_debug_data(struct study *study, struct java_offsets *at)
{
	const bool is_apart = has(study, "nmethod::_immutable_data");
	const uint16_t base = is_apart ? in_block(study, "nmethod::_immutable_data") : 0;

	at->scopes = pointer_or_offset(study, "CompiledMethod::_scopes_data_begin",
				       "nmethod::_scopes_data_offset");
	at->scopes.pointer += base;
	at->pcs = (struct java_place){ base, in_block(study, "nmethod::_scopes_pcs_offset") };
	at->pcs_end = is_apart ? at->scopes
			       : (struct java_place){
					 .offset = in_block(study, "nmethod::_dependencies_offset")
				 };
	if (has(study, "CodeBlob::_mutable_data"))
		at->metadata = (struct java_place){ in_block(study, "CodeBlob::_mutable_data"),
						    in_block(study, "CodeBlob::_relocation_size") };
	else if (is_apart)
		at->metadata = (struct java_place){ 0, in_block(study, "CodeBlob::_data_offset"),
						    in_block(study, "nmethod::_metadata_offset") };
	else
		at->metadata =
			(struct java_place){ 0, in_block(study, "nmethod::_metadata_offset") };
}

static void find_blob_offsets(struct study *study, struct java_offsets *at)
{
	at->is_used = need(study, "HeapBlock::Header::_used");
	at->blob = need(study, "HeapBlock");
	at->blob_end = in_block(study, "CodeBlob");
	at->nmethod_end = in_block(study, "nmethod");
	at->blob_name = in_block(study, "CodeBlob::_name");
	at->header_size = in_block(study, "CodeBlob::_header_size");
	at->frame_size = in_block(study, "CodeBlob::_frame_size");
	at->frame_complete = in_block(study, "CodeBlob::_frame_complete_offset");
	at->method = in_block(study, "nmethod::_method CompiledMethod::_method");
	at->compile_id = in_block(study, "nmethod::_compile_id");
	at->original_pc = in_block(study, "nmethod::_orig_pc_offset");
	at->code = pointer_or_offset(study, "CodeBlob::_code_begin", "CodeBlob::_code_offset");
	at->deopt_handler =
		pointer_or_offset(study, "CompiledMethod::_deopt_handler_begin",
				  "nmethod::_deoptimize_offset nmethod::_deopt_handler_offset");
	at->deopt_mh_handler = pointer_or_offset(
		study, "CompiledMethod::_deopt_mh_handler_begin",
		"nmethod::_deoptimize_mh_offset nmethod::_deopt_mh_handler_offset");
	at->stubs.offset = in_block(study, "nmethod::_stub_offset");
	at->verified_entry = at->code;
	if (has(study, "nmethod::_verified_entry_offset"))
		at->verified_entry.short_offset =
			in_block(study, "nmethod::_verified_entry_offset");
	else
		at->verified_entry =
			(struct java_place){ in_block(study, "nmethod::_verified_entry_point") };
	find_debug_data(study, at);
}

static void find_method_offsets(struct study *study, struct java_offsets *at)
{
	at->const_method = need(study, "Method::_constMethod");
	at->constants = need(study, "ConstMethod::_constants");
	at->const_method_words = need(study, "ConstMethod::_constMethod_size");
	at->method_flags = need(study, "ConstMethod::_flags ConstMethod::_flags._flags");
	at->code_size = need(study, "ConstMethod::_code_size");
	at->name_index = need(study, "ConstMethod::_name_index");
	at->bytecode = need(study, "ConstMethod");
	at->holder = need(study, "ConstantPool::_pool_holder");
	at->slots = need(study, "ConstantPool");
	at->class_name = need(study, "Klass::_name");
	if (has(study, "ConstantPool::_source_file_name_index"))
		at->file_in_pool = need(study, "ConstantPool::_source_file_name_index");
	else
		at->file_in_class = need(study, "InstanceKlass::_source_file_name_index");
	at->symbol_length = need(study, "Symbol::_length");
	at->symbol_text = need(study, "Symbol::_body");
	study->layout.has_lines_flag = need(
		study,
		"ConstMethod::_has_linenumber_table ConstMethodFlags::_misc_has_linenumber_table");
}

/* JDK 8 has one heap, and gives HotSpot's own version number in place of Java's. */
static uint32_t find_release(struct study *study)
{
	return has(study, "CodeCache::_heap")
		       ? 8
		       : read_int(study, 0, "Abstract_VM_Version::_vm_major_version");
}

static void add_heap(struct study *study, struct java_heap *heap, uint64_t object)
{
	struct java_layout *layout = &study->layout;
	const uint64_t memory = object + need(study, "CodeHeap::_memory");
	const uint64_t start = read_pointer(study, memory, "VirtualSpace::_low_boundary");
	const uint64_t end = read_pointer(study, memory, "VirtualSpace::_high_boundary");
	const uint64_t code_end = MAX(layout->code_start + layout->code_size, end);

	*heap = (struct java_heap){ start, end - start,
				    read_pointer(study, object + need(study, "CodeHeap::_segmap"),
						 "VirtualSpace::_low_boundary") };
	layout->segment_shift = read_int(study, object, "CodeHeap::_log2_segment_size");
	layout->code_start = MIN(layout->code_start ?: start, start);
	layout->code_size = code_end - layout->code_start;
}

static void find_heaps(struct study *study)
{
	struct java_heap *heaps = study->layout.heaps;

	if (has(study, "CodeCache::_heap")) {
		add_heap(study, heaps, read_pointer(study, 0, "CodeCache::_heap"));
		return;
	}

	const uint64_t array = read_pointer(study, 0, "CodeCache::_heaps");
	const uint64_t items = read_pointer(study, array, "GrowableArray<int>::_data");
	const uint32_t count =
		read_int(study, array, "GrowableArrayBase::_len GenericGrowableArray::_len");

	for (uint64_t i = 0; i < MIN(count, JAVA_MAX_HEAPS); i++)
		add_heap(study, &heaps[i], vm_read_number(study->tid, items + 8 * i, 8));
}

static const uint8_t *find_code(struct cursor code, const char *bytes)
{
	return memmem(code.at, code.left, bytes, strlen(bytes));
}

/* An entry to a function like Math.sqrt makes no frame, and is not listed. */
static void add_method_entry(struct java_layout *layout, struct cursor code, uint64_t address)
{
	const uint8_t *pop = find_code(code, POP_RAX_AND_FIND_LOCALS);
	const uint8_t *push = find_code(code, PUSH_RAX MAKE_FRAME);
	struct java_method_entry *entry = layout->entries;

	layout->method_entries = layout->method_entries ?: address;

	const uint32_t start = address - layout->method_entries;

	layout->method_entries_size = start + code.left;
	while (entry->end && entry < &layout->entries[JAVA_MAX_METHOD_ENTRIES - 1])
		entry++;
	if (pop && push)
		*entry = (struct java_method_entry){ start, start + (pop - code.at),
						     start + (push - code.at), start + code.left };
}

/* The interpreter is a row of codelets, each with its size and a description. */
static int read_codelets(struct study *study, struct cursor rest)
{
	const uint64_t size_at = need(study, "InterpreterCodelet::_size");
	char description[32] = "";
	bool is_entry = false;

	while (rest.left) {
		const uint64_t address =
			study->layout.interpreter + study->layout.interpreter_size - rest.left;
		const uint32_t size = vm_read_number(study->tid, address + size_at, sizeof(size));
		const struct cursor code = cursor_slice(&rest, size);

		if (!size || code.failed)
			return -EINVAL;
		vm_read(study->tid,
			read_pointer(study, address, "InterpreterCodelet::_description"),
			description, sizeof(description) - 1);
		is_entry = text_starts_with(description, "method entry point");
		if (is_entry)
			add_method_entry(&study->layout, code, address);
	}
	/* It has had one last codelet since JDK 10. Before that, only the method entries matter. */
	if (study->release >= 10 ? !text_starts_with(description, "deoptimization entry points")
				 : !study->layout.method_entries || is_entry)
		return -EAGAIN;
	return study->layout.entries[0].end ? 0 : -EINVAL;
}

/* -EAGAIN until the JVM has generated all of it. */
static int find_interpreter(struct study *study)
{
	struct java_layout *layout = &study->layout;
	const uint64_t queue = read_pointer(study, 0, "AbstractInterpreter::_code");

	layout->interpreter = read_pointer(study, queue, "StubQueue::_stub_buffer");
	layout->interpreter_size = read_int(study, queue, "StubQueue::_queue_end");
	if (layout->interpreter_size > MAX_INTERPRETER_SIZE || (queue && !layout->interpreter))
		return -EINVAL;

	AUTO_FREE uint8_t *code = malloc(layout->interpreter_size + 1);

	if (!code)
		return -ENOMEM;
	vm_read(study->tid, layout->interpreter, code, layout->interpreter_size);

	const int result = read_codelets(study, cursor_over(code, layout->interpreter_size));

	/* Later releases give back the rest of its buffer. */
	if (study->release < 10)
		layout->interpreter_size = read_int(study, queue, "StubQueue::_buffer_limit");
	return result;
}

/* The tables name only the address in its middle that Java returns to. */
static void find_call_stub(struct study *study)
{
	const uint64_t middle = read_pointer(study, 0, "StubRoutines::_call_stub_return_address");
	uint8_t code[2 * MAX_CALL_STUB_HALF];
	size_t start = MAX_CALL_STUB_HALF;

	vm_read(study->tid, middle - MAX_CALL_STUB_HALF, code, sizeof(code));

	const uint8_t *end = find_code(cursor_over(&code[start], start), POP_RBP_AND_RETURN);

	while (start && memcmp(&code[start], MAKE_FRAME, strlen(MAKE_FRAME)) != 0)
		start--;
	study->layout.call_stub = middle - MAX_CALL_STUB_HALF + start;
	study->layout.call_stub_size = end ? end + strlen(POP_RBP_AND_RETURN) - &code[start] : 0;
}

static int find_layout(struct study *study)
{
	struct java_layout *layout = &study->layout;
	const int result = find_interpreter(study);

	find_blob_offsets(study, &layout->at);
	find_method_offsets(study, &layout->at);
	find_heaps(study);
	find_call_stub(study);
	layout->collections = read_pointer(study, 0, "Universe::_collectedHeap") +
			      need(study, "CollectedHeap::_total_collections");
	layout->bytecode_slot = study->release > 8 ? 8 : 7;
	layout->excluded_bytes = study->release >= 20;
	if (result == 0 && (!layout->call_stub_size || layout->code_size > MAX_CODE_CACHE_SIZE ||
			    layout->interpreter - layout->code_start >= layout->code_size))
		return -EINVAL;
	return result;
}

/* A flag has its final value by the time that the JVM maps memory for code. */
static bool has_flag(struct study study, const char *name)
{
	const uint64_t stride = need(&study, "JVMFlag Flag");
	uint64_t flag = read_pointer(&study, 0, "JVMFlag::flags Flag::flags");
	char found[MAX_FLAG_NAME] = "";

	for (int i = 0; i < MAX_FLAGS; i++, flag += stride) {
		if (vm_read(study.tid, read_pointer(&study, flag, "JVMFlag::_name Flag::_name"),
			    found, sizeof(found) - 1) < 0)
			break;
		if (strcmp(found, name) == 0)
			return vm_read_number(
				study.tid, read_pointer(&study, flag, "JVMFlag::_addr Flag::_addr"),
				1);
	}
	return false;
}

#define CANNOT_READ "cannot read the Java frames of JVM %u: "

int java_study(struct runtime_host *host, uint32_t tid, struct error *err)
{
	struct jvm *jvm = host->state;

	if (!jvm)
		return error_no_memory(err);
	if (!host->has_generated_code)
		return -EAGAIN;

	struct vm_tables *tables = jvm->tables;
	int result = tables ? 0 : vm_tables_read(host, tid, &tables);
	struct study study = { tables, tid, .layout.salt = runtime_mix(clock_now(), host->pid) };

	study.release = tables ? find_release(&study) : 0;
	/* This matters only where the steps go by rbp after all. */
	if (!jvm->tables)
		host->setup.has_frameless_jit = !tables || !has_flag(study, "PreserveFramePointer");
	jvm->tables = tables;
	if (study.release > NEWEST_RELEASE)
		return error_set(err, -EOPNOTSUPP,
				 CANNOT_READ "it is JDK %u, and lbrstack knows 8 to %u", host->pid,
				 study.release, NEWEST_RELEASE);
	result = result ?: find_layout(&study);
	if (study.missing)
		return error_set(err, -EOPNOTSUPP, CANNOT_READ "its tables lack %s", host->pid,
				 study.missing);
	if (result == -EAGAIN)
		return result;
	if (result < 0)
		return error_set(err, result, CANNOT_READ "%s", host->pid,
				 result == -EINVAL || result == -EFAULT ? "its tables lead nowhere"
									: strerror(-result));
	/* These two have cycles that they do not count. */
	if (has_flag(study, "UseShenandoahGC") || has_flag(study, "UseConcMarkSweepGC"))
		study.layout.collections = 0;
	study.layout.records_all_code = has_flag(study, "DebugNonSafepoints");
	memcpy(host->setup.layout, &study.layout, sizeof(study.layout));
	java_has_freed_nothing(host, 0); /* starts the count */
	host->setup.has_layout = true;
	host->setup.code =
		(struct address_range){ study.layout.code_start,
					study.layout.code_start + study.layout.code_size };
	return 0;
}

/* It takes a collection to unload a class, and one that starts after the class was last in use. */
bool java_has_freed_nothing(const struct runtime_host *host, uint64_t since)
{
	struct jvm *jvm = host->state;
	struct java_layout layout;
	uint32_t collections;

	memcpy(&layout, host->setup.layout, sizeof(layout));
	if (vm_read(host->pid, layout.collections, &collections, sizeof(collections)) < 0)
		return false;
	if (collections != jvm->collections) {
		jvm->collections = collections;
		jvm->counted_time = clock_now();
	}
	return jvm->counted_time <= since;
}

void *java_new_state(void)
{
	return calloc(1, sizeof(struct jvm));
}

void java_free_state(void *state)
{
	struct jvm *jvm = state;

	vm_tables_free(jvm->tables);
	free(jvm);
}
