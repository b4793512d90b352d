#include "runtime/runtimes.h"

#include "runtime/go/go.h"
#include "runtime/v8/v8.h"

static const struct runtime *const runtimes[] = { &go_runtime, &v8_runtime };

static struct address_range add_rows(struct image *image, struct rule_rows *rows)
{
	struct address_range covered = { 0 };

	for (size_t i = 0; i < COUNT_OF(runtimes) && !covered.end; i++)
		if (runtimes[i]->add_rows)
			covered = runtimes[i]->add_rows(image, rows);
	return covered;
}

static bool keeps_frame_pointer(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->keeps_frame_pointer && runtimes[i]->keeps_frame_pointer(symbol))
			return true;
	return false;
}

const struct rule_advisor runtime_advisor = { add_rows, keeps_frame_pointer };
