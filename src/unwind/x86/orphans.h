/*
 * Blocks that no path from a known function reaches. Each may be the sequel of a call that was in
 * doubt, a function that only a pointer reaches, a case of a switch, or an exception's landing pad.
 */
#pragma once

#include "unwind/x86/survey.h"

/* Tries each as all of these, and keeps what the code bears out. */
void orphans_adopt(struct survey *survey);
