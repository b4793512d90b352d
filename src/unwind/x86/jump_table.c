#include "unwind/x86/jump_table.h"

#include "base/scope.h"
#include "base/sorted.h"

/* How many ops before the jump the table's read, its bound and its address are looked for. */
#define READ_DISTANCE 12
#define BOUND_DISTANCE 16
#define ADDRESS_DISTANCE 4096
#define MAX_CASES 4096
#define CASES_PER_OP 8

/* Data that the code points at. A table ends where the next begins. */
struct datum {
	uint64_t address;
	bool is_table;
};

struct reader {
	struct listing *listing;
	struct image *image;
	ARRAY(struct datum) data; /* by address */
};

static int compare_data(const void *a, const void *b)
{
	return COMPARE(((const struct datum *)a)->address, ((const struct datum *)b)->address);
}

static bool points_at_data(const struct op *op)
{
	return op->kind == OP_OTHER && (op->marks & MARK_DIRECT);
}

/* The nearest op with the mark that runs straight on to `index`, or NO_OP. */
static uint32_t find_before(const struct listing *listing, uint32_t index, uint32_t mark,
			    uint32_t distance)
{
	for (uint32_t i = index; index - i <= distance; i--) {
		if (listing->ops.items[i].marks & mark)
			return i;
		if (!i || !op_goes_on(&listing->ops.items[i - 1]) ||
		    listing->ops.items[i - 1].kind == OP_CALL)
			break;
	}
	return NO_OP;
}

/* The number of cases, if a comparison guards the read; else 0. */
static uint32_t find_bound(const struct listing *listing, uint32_t read)
{
	const uint32_t guard = find_before(listing, read, MARK_IF_ABOVE, BOUND_DISTANCE);
	const uint32_t bound = guard == NO_OP ? NO_OP : find_before(listing, guard, MARK_BOUND, 4);

	return bound == NO_OP ? 0 : (uint32_t)listing->ops.items[bound].amount + 1;
}

/* Compilers load the address once, ahead of a loop. NULL if it is not found. */
static struct datum *find_table(const struct reader *reader, uint32_t read)
{
	const struct op *ops = reader->listing->ops.items;
	bool is_straight = true;

	for (uint32_t i = read; i-- > 0 && read - i <= ADDRESS_DISTANCE;) {
		if (ops[i + 1].marks & MARKS_OF_FUNCTIONS || ops[i].marks & MARK_LAST)
			break;
		is_straight &= op_goes_on(&ops[i]);
		if (!points_at_data(&ops[i]) || ops[i].clobbers != 1U << ops[read].base)
			continue;

		struct datum *datum =
			&reader->data
				 .items[sorted_count_below(reader->data.items, reader->data.count,
							   address, op_target_address(&ops[i]))];

		/* The last one before it in memory may be another switch's, or another function's.
		 */
		return is_straight || !datum->is_table ? datum : NULL;
	}
	return NULL;
}

/* clang points the cases that cannot happen at the function's end, where the next one starts. */
static bool may_be_case(const struct op *op)
{
	return op->kind != OP_FILLER && op->kind != OP_PUSH && !(op->marks & MARKS_OF_FUNCTIONS) &&
	       !(op->kind == OP_SUM && op->reg == DWARF_RSP && op->amount < 0);
}

/* Without a bound, the table ends at the first entry that leads to no listed op. */
static void read_cases(struct reader *reader, struct op *jump, uint64_t table, bool is_relative,
		       uint32_t count, bool is_bounded)
{
	struct listing *listing = reader->listing;
	const size_t first = listing->cases.count, size = is_relative ? 4 : 8;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t entry = 0;

		if (image_read(reader->image, table + i * size, &entry, size) != size)
			break;

		const uint64_t address = is_relative ? table + (int32_t)entry : entry;
		const uint32_t index = listing_find(listing, address);

		if (index == NO_OP ? !is_bounded : listing->ops.items[index].address != address)
			break;
		if (index == NO_OP || !may_be_case(&listing->ops.items[index]))
			continue;
		listing->ops.items[index].marks |= MARK_JUMPED_TO;
		listing->out_of_memory |= !array_push(&listing->cases, index);
	}
	if (listing->cases.count == first)
		return;
	if (!array_push(&listing->cases, NO_OP)) {
		listing->out_of_memory = true;
		return;
	}
	jump->marks |= MARK_SWITCH;
	jump->amount = (int32_t)first;
}

static bool reads_addresses(const struct op *op)
{
	return (op->marks & MARK_READS_TABLE) && op->base == NO_REGISTER;
}

/* How many entries fit before the next datum. */
static uint32_t room_after(const struct reader *reader, uint64_t table, unsigned entry_size)
{
	const size_t next =
		sorted_count_up_to(reader->data.items, reader->data.count, address, table);

	return next < reader->data.count
		       ? MIN((reader->data.items[next].address - table) / entry_size, MAX_CASES)
		       : MAX_CASES;
}

static void read_table(struct reader *reader, uint32_t jump)
{
	struct op *ops = reader->listing->ops.items;
	const uint32_t read = find_before(reader->listing, jump, MARK_READS_TABLE, READ_DISTANCE);

	if (read == NO_OP)
		return;

	const uint32_t bound = find_bound(reader->listing, read);

	/* A table of plain addresses may run on into other pointers, so it needs a bound. */
	if (reads_addresses(&ops[read])) {
		const uint32_t table = ops[read].amount;

		read_cases(reader, &ops[jump], table, false,
			   MIN(bound, room_after(reader, table, 8)), true);
		return;
	}

	struct datum *table = find_table(reader, read);

	if (!table)
		return;
	table->is_table = true;
	read_cases(reader, &ops[jump], table->address, true,
		   MIN(room_after(reader, table->address, 4), bound ?: MAX_CASES), bound);
}

void jump_tables_read(struct listing *listing, struct image *image)
{
	struct reader reader = { listing, image };

	array_for_each(op, &listing->ops) {
		const struct datum datum = { points_at_data(op) ? op_target_address(op)
								: (uint32_t)op->amount };

		if ((points_at_data(op) || reads_addresses(op)) && !array_push(&reader.data, datum))
			listing->out_of_memory = true;
	}
	array_sort(&reader.data, compare_data);
	for (uint32_t i = 0; i < listing->ops.count && !listing->out_of_memory &&
			     listing->cases.count < MAX_CASES + CASES_PER_OP * listing->ops.count;
	     i++)
		if (listing->ops.items[i].kind == OP_JUMP &&
		    !(listing->ops.items[i].marks & (MARK_DIRECT | MARK_BY_POINTER)))
			read_table(&reader, i);
	array_deinit(&reader.data);
}
