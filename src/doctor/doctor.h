/* What lbrstack can do on this machine, and the proof that its LBR works. */
#pragma once

#include "model/diagnosis.h"

/* These fill a zeroed diagnosis. */
void doctor_examine(struct diagnosis *diagnosis);
/* Profiles this very program, which must be lbrstack. Returns whether the LBR passed. */
bool doctor_self_test(struct diagnosis *diagnosis);
