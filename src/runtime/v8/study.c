#include "runtime/v8/study.h"

#include <stdio.h>
#include <string.h>

#include "bpf/runtime/v8_layout.h"
#include "runtime/v8/builtins.h"

#define OLDEST_VERSION 10
#define NEWEST_VERSION 14

struct constants {
	struct image *image;
	bool is_one_missing;
};

bool v8_is_in(struct image *image)
{
	uint64_t address;

	return image_find_export(image, "_ZN2v82V810GetVersionEv", &address);
}

/* 0 if there is no such symbol, or if its value is no offset, type or version. */
static uint16_t read_export(struct image *image, const char *symbol)
{
	uint64_t address;
	uint32_t value;

	return image_find_export(image, symbol, &address) &&
			       image_read(image, address, &value, sizeof(value)) == sizeof(value) &&
			       value <= UINT16_MAX
		       ? value
		       : 0;
}

static uint16_t find(const struct constants *constants, const char *name)
{
	char symbol[128];

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
	return read_export(constants->image, symbol);
}

static uint16_t need(struct constants *constants, const char *name)
{
	const uint16_t value = find(constants, name);

	constants->is_one_missing |= !value;
	return value;
}

static void find_functions(struct constants *from, struct v8_layout *layout)
{
	layout->type.shared = need(from, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE");
	layout->type.script = need(from, "type_Script__SCRIPT_TYPE");
	layout->type.debug_info = need(from, "type_DebugInfo__DEBUG_INFO_TYPE");
	layout->type.scope = need(from, "type_ScopeInfo__SCOPE_INFO_TYPE");
	layout->type.bytecode = need(from, "type_BytecodeArray__BYTECODE_ARRAY_TYPE");
	layout->at.function_shared = need(from, "class_JSFunction__shared__SharedFunctionInfo");
	layout->at.shared_flags = need(from, "class_SharedFunctionInfo__flags__int");
	/* The symbols of these two are renamed in almost every version, but they keep their order.
	 */
	layout->at.shared_name = layout->at.shared_flags - 32;
	layout->at.shared_script = layout->at.shared_flags - 16;
	layout->at.scope_locals = 8 + 8 * need(from, "scopeinfo_idx_first_vars");
	layout->at.bytecode_start = need(from, "class_BytecodeArray__data__uintptr_t");
	layout->at.bytecode_positions =
		find(from, "class_BytecodeArray__wrapper__Tagged_BytecodeWrapper_") ? 24 : 32;
	layout->type.table = find(from, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")
				     ?: need(from, "type_ByteArray__BYTE_ARRAY_TYPE");
}

/* No version has a symbol for each of these. The numbers are those of the versions that lack it. */
static void find_code(struct constants *from, struct v8_layout *layout)
{
	const bool has_tables_first = find(from, "class_Code__wrapper__Tagged_CodeWrapper_");

	layout->baseline_kind = need(from, "CodeKindBaseline");
	layout->type.code = need(from, "type_Code__CODE_TYPE");
	layout->type.stream =
		find(from, "type_InstructionStream__INSTRUCTION_STREAM_TYPE") ?: layout->type.code;
	layout->at.stream_start =
		find(from, "class_InstructionStream__instruction_start__uintptr_t")
			?: need(from, "class_Code__instruction_start__uintptr_t");
	layout->at.code_size = find(from, "class_Code__instruction_size__int") ?: 56;
	layout->at.code_flags = find(from, "class_Code__flags__uint32_t") ?: 48;
	layout->at.code_deopt = has_tables_first ? 8 : 16;
	layout->at.code_positions = layout->at.code_deopt + 8;
}

static uint16_t element(uint16_t index)
{
	return V8_ARRAY_DATA + 8 * index;
}

static void find_deopt_data(const struct constants *from, struct v8_layout *layout)
{
	const uint16_t wrapped =
		find(from, "DeoptimizationDataWrappedSharedFunctionInfoIndex")
			?: find(from, "DeoptimizationDataSharedFunctionInfoWrapperIndex");

	layout->has_wrapped_shared = wrapped;
	layout->at.deopt_literals = element(find(from, "DeoptimizationDataLiteralArrayIndex") ?: 2);
	layout->at.deopt_id = element(find(from, "DeoptimizationDataOptimizationIdIndex") ?: 5);
	layout->at.deopt_shared =
		element(wrapped ?: find(from, "DeoptimizationDataSharedFunctionInfoIndex") ?: 6);
	layout->at.deopt_inlinings =
		element(find(from, "DeoptimizationDataInliningPositionsIndex") ?: 7);
}

/* Returns NULL, or what is wrong with this V8. */
static const char *find_layout(struct image *image, struct v8_layout *layout)
{
	const unsigned version = read_export(image, "_ZN2v88internal7Version6major_E");
	struct constants constants = { image };

	if (version && (version < OLDEST_VERSION || version > NEWEST_VERSION))
		return "is of a version that this lbrstack does not know";
	if (find(&constants, "TaggedSize") == 4)
		return "compresses its pointers, as Electron's does";
	find_functions(&constants, layout);
	find_code(&constants, layout);
	find_deopt_data(&constants, layout);
	layout->has_two_position_flags = version >= 14;
	layout->has_known_frame_states =
		version == 13 && read_export(image, "_ZN2v88internal7Version6minor_E") == 6;
	return constants.is_one_missing || !version ? "does not export its layout" : NULL;
}

int v8_study(struct runtime_host *host, uint32_t tid, struct error *err)
{
	const struct binary *binary = host->code->binary;
	struct v8_layout layout = { 0 };
	const char *fault = find_layout(binary->image, &layout);

	(void)tid;
	if (fault) {
		host->setup.evaluator[0] = v8_find_interpreter(binary->image);
		return error_set(err, -EOPNOTSUPP,
				 "the V8 in %s %s, so its functions show as [gap] or [jit]",
				 binary->path, fault);
	}
	memcpy(host->setup.layout, &layout, sizeof(layout));
	host->setup.has_layout = true;
	return 0;
}
