// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* --locks: narrows the sleeps to those in a futex. User space tells which of those are locks. */
#pragma once

#include <asm/unistd_64.h>

#include "bpf/calls/call.h"

/* The task's pid if it is a target and its present sleep is wanted, else 0. */
static inline uint32_t sleeper_pid(struct task_struct *task)
{
	const uint32_t pid = target_pid(task);

	return pid && settings.only_futexes && syscall_number(task) != __NR_futex ? 0 : pid;
}
