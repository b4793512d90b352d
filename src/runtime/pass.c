/* What a runtime's pass needs in user space. */
#include "bpf/runtime/pass.h"

#include <sys/uio.h>

bool runtime_read(struct runtime_pass *p, void *to, uint64_t size, uint64_t address)
{
	const struct iovec local = { to, size }, remote = { (void *)address, size };

	return process_vm_readv((pid_t)p->record.head.tid, &local, 1, &remote, 1, 0) ==
	       (ssize_t)size;
}
