#include "model/diagnosis.h"

#include <stdarg.h>
#include <stdio.h>

bool diagnosis_add(struct diagnosis *diagnosis, const char *id, bool is_ok, const char *format, ...)
{
	if (diagnosis->check_count == MAX_CHECKS)
		return is_ok;

	struct check *check = &diagnosis->checks[diagnosis->check_count++];
	va_list args;

	*check = (struct check){ id, is_ok };
	va_start(args, format);
	vsnprintf(check->detail, sizeof(check->detail), format, args);
	va_end(args);
	return is_ok;
}
