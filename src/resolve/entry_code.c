#include "resolve/entry_code.h"

bool entry_code_has_saved_user(struct entry_code *code, struct symbolizer *symbolizer,
			       const struct module *kernel, uint64_t address)
{
	static const char *const labels[SAFE_ENTRY_PARTS] = {
		"entry_SYSCALL_64_after_hwframe", "syscall_return_via_sysret",
		"entry_SYSRETQ_unsafe_stack",	  "swapgs_restore_regs_and_return_to_usermode",
		"native_irq_return_iret",
	};

	if (!code->is_located)
		symbolizer_locate_in_kernel(symbolizer, kernel, labels, SAFE_ENTRY_PARTS,
					    code->safe_parts);
	code->is_located = true;
	for (size_t i = 0; i < SAFE_ENTRY_PARTS; i++)
		if (code->safe_parts[i].start <= address && address < code->safe_parts[i].end)
			return true;
	return false;
}
