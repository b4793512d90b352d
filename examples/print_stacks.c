/*
 * Profiles a command, and prints each sample's stack.
 *
 *     cc print_stacks.c $(pkg-config --cflags --libs lbrstack) -o print_stacks
 *     sudo ./print_stacks gzip -k big.txt
 */
#include <inttypes.h>
#include <stdio.h>

#include <lbrstack/lbrstack.h>

static void print_stack(struct lbrstack_session *session, const struct lbrstack_sample *sample)
{
	const struct lbrstack_frame *frame;

	printf("%s %" PRIu32 " %s\n", sample->comm, sample->tid, sample->event);
	while ((frame = lbrstack_next_frame(session)))
		printf("\t%s (%s)\n", frame->function,
		       *frame->reason ? frame->reason : frame->library);
	putchar('\n');
}

int main(int argc, char **argv)
{
	const struct lbrstack_capture_options options = { .size = sizeof(options),
							  .command = argv + 1 };
	const struct lbrstack_sample *sample;
	struct lbrstack_session *session;
	int status;

	if (argc < 2) {
		fputs("usage: print_stacks COMMAND [ARGUMENT...]\n", stderr);
		return 2;
	}
	if (lbrstack_open_live(&options, NULL, &session) < 0) {
		fprintf(stderr, "print_stacks: %s\n", lbrstack_last_error());
		return 1;
	}
	while ((status = lbrstack_next_sample(session, -1, &sample)) > 0)
		print_stack(session, sample);
	if (status < 0)
		fprintf(stderr, "print_stacks: %s\n", lbrstack_last_error());

	const struct lbrstack_totals *totals = lbrstack_get_totals(session);

	fprintf(stderr, "%" PRIu64 " samples, %" PRIu64 " complete, %" PRIu64 " lost\n",
		totals->samples, totals->complete, totals->lost);
	lbrstack_close(session);
	return status < 0;
}
