#include "runtime/hotspot/hotspot.h"

#include <string.h>

#include "base/text.h"
#include "bpf/runtime/hotspot.h"
#include "runtime/hotspot/locks.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/study.h"
#include "runtime/hotspot/tables.h"

static const uint8_t program[] __attribute__((aligned(8))) = {
#include <hotspot.bpf.h>
};

static bool is_jvm_library(const char *file_name)
{
	return text_starts_with(file_name, "libjvm.so");
}

static bool is_in(const struct binary *binary)
{
	return is_jvm_library(text_file_name(binary->path)) && vm_tables_are_in(binary);
}

static enum jit_frames jit_frames(const char *file_name)
{
	return is_jvm_library(file_name) ? JIT_KEEPS_RBP_BY_FLAG : JIT_FRAMES_UNKNOWN;
}

static bool is_launcher(const struct binary *binary)
{
	return strcmp(text_file_name(binary->path), "libjli.so") == 0;
}

static bool step(struct stepper *stepper, struct runtime_pass *pass)
{
	if (!pass->record.item_count)
		java_begin(pass);
	return java_step(stepper, pass);
}

static bool describe(struct runtime_pass *pass)
{
	return java_describe(pass);
}

static const char *explain_thread(const char *library, const char *function)
{
	static const struct {
		const char *loop, *purpose;
	} threads[] = {
		{ "CompileBroker::compiler_thread_loop", "[JVM compiler]" },
		{ "NMethodSweeper::sweeper_loop", "[JVM compiler]" },
		{ "GCTaskThread::run", "[JVM collector]" },
		{ "GangWorker::loop", "[JVM collector]" },
		{ "GangWorker::run", "[JVM collector]" },
		{ "WorkerThread::run", "[JVM collector]" },
		{ "ConcurrentGCThread::run", "[JVM collector]" },
		{ "ConcurrentMarkThread::run", "[JVM collector]" },
		{ "ConcurrentG1RefineThread::run", "[JVM collector]" },
		{ "ConcurrentMarkSweepThread::run", "[JVM collector]" },
		{ "VMThread::run", "[JVM operations]" },
	};

	if (!is_jvm_library(library))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		if (strcmp(function, threads[i].loop) == 0)
			return threads[i].purpose;
	return NULL;
}

const struct runtime hotspot_runtime = {
	.name = "Java",
	.command = "java",
	.jit_frames = jit_frames,
	.is_in = is_in,
	.is_launcher = is_launcher,
	.study = java_study,
	.new_state = java_new_state,
	.free_state = java_free_state,
	.program = program,
	.program_size = sizeof(program),
	.step = step,
	.has_freed_nothing = java_has_freed_nothing,
	.describe = describe,
	.add_location = java_add_location,
	.waits_for_lock = java_waits_for_lock,
	.language = "java",
	.remedies = {
		.unnamed = "record with lbrstack's default --unwind, or else run jcmd PID Compiler.perfmap",
		.frameless = "record with lbrstack's default --unwind, which reads HotSpot's own tables",
		.approximate = "to record every instruction, start java with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
	},
	.explain_thread = explain_thread,
};
