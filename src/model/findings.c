#include "model/findings.h"

void findings_deinit(struct findings *findings)
{
	ranking_deinit(&findings->functions);
	ranking_deinit(&findings->threads);
	ranking_deinit(&findings->waker_threads);
	ranking_deinit(&findings->precise_locations);
	ranking_deinit(&findings->unnamed);
	ranking_deinit(&findings->missing);
	array_deinit(&findings->stacks);
	array_deinit(&findings->wakers);
	array_deinit(&findings->breaks);
}

const char *unnamed_remedy(const struct module *module)
{
	switch (module->kind) {
	case MODULE_ELF:
		return module->build_id.size
			       ? "install its debug package, set DEBUGINFOD_URLS, or pass --debug-dir"
			       : "keep its symbols, or link it with --build-id and pass --debug-dir";
	case MODULE_BY_OFFSET:
		return "make the same build readable at its path, or under --sysroot";
	case MODULE_JIT:
		return "have the runtime write a perf map or a jitdump, as with node --perf-basic-prof";
	case MODULE_KERNEL:
		return "record with a readable /proc/kallsyms: as root, or with kernel.kptr_restrict=0";
	default:
		return "record again: these addresses were in no known mapping";
	}
}
