/* Knows a wait for a monitor, or for a lock of java.util.concurrent, by its stack. */
#pragma once

#include "runtime/lock_wait.h"

bool java_waits_for_lock(struct lock_wait *wait);
