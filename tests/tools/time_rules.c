/* time_rules BINARY: builds its unwind rules with no cache, and prints milliseconds, rows, rules
 * and bytes. */
#include <fcntl.h>
#include <stdio.h>

#include "base/clock.h"
#include "runtime/runtimes.h"
#include "unwind/rule_table.h"

int main(int argc, char **argv)
{
	const uint64_t start = clock_now();
	struct rule_table table;
	struct image *image;
	struct error err;

	if (argc != 2 || image_open(open(argv[1], O_RDONLY | O_CLOEXEC), &image, &err) < 0 ||
	    !rule_table_build(&table, image, &runtime_advisor))
		return 1;
	printf("%.1f %u %u %zu\n", (double)(clock_now() - start) / NS_PER_MS, table.row_count,
	       table.rule_count, table.word_count * sizeof(uint64_t));
	rule_table_deinit(&table);
	image_free(image);
	return 0;
}
