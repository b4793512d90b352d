#include "analysis/remedies.h"

#include "runtime/runtimes.h"

const char *unnamed_remedy(const struct catalog *catalog, uint32_t module)
{
	switch (catalog_module(catalog, module)->kind) {
	case MODULE_ELF:
		return catalog_module(catalog, module)->build_id.size
			       ? "install its debug package, set DEBUGINFOD_URLS, or pass --debug-dir"
			       : "keep its symbols, or link it with --build-id and pass --debug-dir";
	case MODULE_BY_OFFSET:
		return "make the same build readable at its path, or under --sysroot";
	case MODULE_JIT:
		return runtime_jit_remedies(catalog).unnamed
			       ?: "have the runtime write a perf map or a jitdump";
	case MODULE_SCRIPT:
		return "none: their code had moved or was gone before its name could be read";
	case MODULE_KERNEL:
		return "record with a readable /proc/kallsyms: as root, or with kernel.kptr_restrict=0";
	default:
		return "record again: these addresses were in no known mapping";
	}
}

const char *break_remedy(const struct catalog *catalog, enum break_reason reason)
{
	const char *own =
		reason == REASON_JIT_CODE ? runtime_jit_remedies(catalog).frameless : NULL;

	return own ?: break_reason_text(reason)->remedy;
}

const char *approximation_remedy(const struct catalog *catalog, uint32_t module)
{
	const struct runtime *runtime = runtime_of_module(catalog, module);

	return runtime && runtime->remedies.approximate ? runtime->remedies.approximate : "none";
}
