#include "resolve/kernel_frames.h"

#include "base/text.h"

#define MAX_TRACER_FRAMES 6

static void locate(struct entry_code *code, const struct resolve_context *context)
{
	static const char *const labels[COUNT_OF(code->parts)] = {
		"entry_SYSCALL_64_after_hwframe", "syscall_return_via_sysret",
		"entry_SYSRETQ_unsafe_stack",	  "swapgs_restore_regs_and_return_to_usermode",
		"native_irq_return_iret",	  ".entry.text",
	};

	if (!code->is_located)
		context->namer.locate_in_kernel(
			context->namer.self,
			catalog_module(context->catalog, context->kernel_module), labels,
			COUNT_OF(labels), code->parts);
	code->is_located = true;
}

static bool holds(struct address_range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

bool kernel_has_stale_user_part(struct entry_code *code, const struct resolve_context *context,
				const struct raw_sample *raw)
{
	if (!raw->is_in_entry_code || !raw->user_ip || !raw->kernel.count)
		return false;
	locate(code, context);
	for (size_t i = 0; i < SAFE_ENTRY_PARTS; i++)
		if (holds(code->parts[i], raw->kernel.items[0]))
			return false;
	return true;
}

uint32_t kernel_add_location(const struct resolve_context *context, uint64_t address, bool is_exact)
{
	return catalog_add_location(
		context->catalog,
		&(struct location){ .address = address - !is_exact,
				    .module = context->kernel_module,
				    .precision = is_exact ? AT_INSTRUCTION : AT_CALL });
}

static bool is_tracer(const struct resolve_context *context, uint64_t return_addr)
{
	static const char *const prefixes[] = { "bpf_prog_", "bpf_trace_run", "__bpf_trace_",
						"__traceiter_", "finish_task_switch" };
	struct catalog *catalog = context->catalog;
	const uint32_t location = kernel_add_location(context, return_addr, false);

	if (!catalog_naming(catalog, location))
		context->namer.name_locations(context->namer.self, catalog);

	const uint32_t function = catalog_real_function(catalog, location);
	const char *name = catalog_string(catalog, catalog_function(catalog, function)->name);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

/*
 * The kernel's chain does not say which of its addresses are return addresses. Entry code is not
 * called by other code but interrupts it, so the address above it is that of an instruction.
 */
static bool was_interrupted(struct entry_code *code, const struct resolve_context *context,
			    const struct raw_sample *raw, uint32_t index)
{
	if (index == 0)
		return !raw->has_tracer_frames;
	locate(code, context);

	const struct address_range whole = code->parts[SAFE_ENTRY_PARTS];

	return holds(whole, raw->kernel.items[index - 1]) &&
	       !holds(whole, raw->kernel.items[index]);
}

uint32_t kernel_add_frames(struct entry_code *code, const struct resolve_context *context,
			   const struct raw_sample *raw, uint32_t stack)
{
	const uint32_t doubtful =
		raw->has_tracer_frames ? MIN(raw->kernel.count, MAX_TRACER_FRAMES) : 0;
	uint32_t first = 0;

	for (uint32_t i = 0; i < doubtful; i++)
		if (is_tracer(context, raw->kernel.items[i]))
			first = i + 1;
	for (uint32_t i = raw->kernel.count; i-- > first;) {
		const bool is_exact = was_interrupted(code, context, raw, i);

		stack = catalog_add_frame(
			context->catalog, stack,
			kernel_add_location(context, raw->kernel.items[i], is_exact),
			SOURCE_KERNEL);
	}
	return stack;
}
