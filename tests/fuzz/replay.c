/* Stands in for libFuzzer: runs a fuzzer once on each file that is named. */
#include "base/scope.h"
#include "tests/fuzz/fuzzer.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct input input;
		struct error err;

		puts(argv[i]);
		fflush(stdout);
		require(input_open(&input, argv[i], &err) == 0);

		/* A copy of the exact size, so that the sanitizer sees a read past its end. */
		const struct cursor bytes = input_peek(&input, SIZE_MAX);
		AUTO_FREE uint8_t *copy = malloc(MAX(bytes.left, 1));

		require(copy);
		LLVMFuzzerTestOneInput(memcpy(copy, bytes.at, bytes.left), bytes.left);
		input_close(&input);
	}
	return 0;
}
