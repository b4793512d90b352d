/*
 * load_in_turns METHOD LOAD FILE: profiles one of bench's loads at 10 kHz, as bench does. For each
 * number on standard input the load takes that many steps, and then prints the nanoseconds for
 * which it ran and for which it was held up. So several methods can take turns, moments apart.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "bench/load.h"
#include "bench/method.h"

static int take_turns(const char *name, struct error *err)
{
	struct load load;

	if (!load_find(name, &load))
		return error_usage(err, "no load is called %s", name);
	for (char line[32]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
		const uint64_t start = clock_now();
		uint64_t stall;

		if (load_run(&load, strtoull(line, NULL, 10), &stall, err))
			return err->code;
		printf("%" PRIu64 " %" PRIu64 "\n", clock_now() - start, stall);
	}
	return 0;
}

static int profile(char **argv, struct error *err)
{
	const struct sampling sampling = { .frequency = 10000 };

	for (enum method method = 0; method <= METHOD_UNPROFILED; method++)
		if (strcmp(argv[1], method_name(method)) == 0)
			return method_profile(method, &sampling,
					      (char *[]){ argv[0], argv[2], NULL }, argv[3], err);
	return error_usage(err, "no method is called %s", argv[1]);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc != 2 && argc != 4)
		return EXIT_FAILURE;
	if ((argc == 2 ? take_turns(argv[1], &err) : profile(argv, &err)) == 0)
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", err.message);
	return EXIT_FAILURE;
}
