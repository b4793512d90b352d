/*
 * A state is a list of steps, each an opcode and its operands: a frame, its values, the next frame.
 * V8 calls it a translation. Steps that equal those of an earlier state are only counted.
 */
#include "runtime/v8/frame_states.h"

enum opcode {
	LAST_INTERPRETED_FRAME = 1,
	LAST_JAVASCRIPT_FRAME = 3,
	AS_BEFORE = 44,
	OPCODE_COUNT, /* from here on, AS_BEFORE with its count added */
};

static const uint8_t operand_counts[OPCODE_COUNT] = {
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
	1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
};

struct step {
	uint64_t opcode;
	uint64_t operands[6];
};

struct reader {
	struct cursor own, earlier;
	uint64_t repeats_left;
	uint32_t lag; /* the steps that `earlier` is behind */
};

static struct step read_step(struct cursor *cursor)
{
	struct step step = { cursor_uint(cursor, 1) };

	if (step.opcode >= OPCODE_COUNT)
		return (struct step){ AS_BEFORE, { step.opcode - OPCODE_COUNT } };
	for (unsigned i = 0; i < operand_counts[step.opcode]; i++)
		step.operands[i] = cursor_uleb(cursor);
	return step;
}

static struct step next_step(struct reader *reader)
{
	if (!reader->repeats_left) {
		const struct step step = read_step(&reader->own);

		if (step.opcode != AS_BEFORE) {
			reader->lag++;
			return step;
		}
		reader->repeats_left = step.operands[0];
	}
	for (; reader->lag; reader->lag--)
		read_step(&reader->earlier);
	reader->repeats_left--;
	return read_step(&reader->earlier);
}

/* Signed operands have their sign in bit 0. */
void v8_calls_by_state(struct cursor states, uint32_t start, uint32_t inlined_count,
		       struct v8_calls *calls)
{
	struct reader reader = { states, states, .lag = 1 };
	uint32_t first = V8_MAX_CALLS;

	cursor_take(&reader.own, start);

	const struct step head = read_step(&reader.own);
	uint64_t frames_left = head.operands[2] >> 1;

	cursor_take(&reader.earlier, start - head.operands[0]);
	while (frames_left && first && !reader.own.failed && !reader.earlier.failed) {
		const struct step step = next_step(&reader);
		const uint64_t literal = step.operands[1] >> 1;

		if (step.opcode > LAST_JAVASCRIPT_FRAME || reader.own.failed ||
		    reader.earlier.failed)
			continue;
		frames_left--;
		if (step.opcode <= LAST_INTERPRETED_FRAME)
			calls->items[--first] =
				(struct v8_call){ literal < inlined_count ? literal + 1 : 0,
						  POSITION_UNKNOWN };
	}
	calls->count = frames_left ? 0 : V8_MAX_CALLS - first;
	for (uint32_t i = 0; i < calls->count; i++)
		calls->items[i] = calls->items[first + i];
}
