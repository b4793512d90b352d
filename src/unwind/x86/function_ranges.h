/* Where the functions of a surveyed listing start and end, as their unwind data would have said. */
#pragma once

#include "unwind/range_list.h"
#include "unwind/x86/survey.h"

/*
 * Appends a range for each function, and one for each part that the compiler has moved away from
 * its function. False when memory runs out.
 */
bool function_ranges_find(const struct survey *survey, range_list *parts);
