/* What lbrstack can do on this machine, and the proof that its LBR works. */
#pragma once

#include "model/diagnosis.h"

/* The hidden argument of `lbrstack doctor` that runs self_test_load_run. */
#define SELF_TEST_LOAD_OPTION "self-test-load"

/* These fill a zeroed diagnosis. */
void doctor_examine(struct diagnosis *diagnosis);
/* Profiles this very program, which must be lbrstack. Returns whether the LBR passed. */
bool doctor_self_test(struct diagnosis *diagnosis);
