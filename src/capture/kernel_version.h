/* Faults of kernels that no quick trial can find. One of them would hang the machine. */
#pragma once

#include <sys/utsname.h>

#include "base/error.h"

/* Set to 1, it says that the kernel has the fix whatever its version. */
#define TRUST_KERNEL_VARIABLE "LBRSTACK_TRUST_KERNEL"

/*
 * With CONFIG_HARDENED_USERCOPY, reading user memory from an interrupt can wait for ever for a lock
 * that the interrupted code holds. It came with Linux 5.19, and commit d319f344561d mended it.
 */
bool kernel_version_can_freeze(const struct utsname *system);

/* Batches of uprobes came with Linux 6.6, but saw only one thread of a process until 6.10. */
bool kernel_version_has_uprobe_batches(void);

/* Returns -EOPNOTSUPP if the BPF programs must not run on this kernel. */
int kernel_version_check(struct error *err);
