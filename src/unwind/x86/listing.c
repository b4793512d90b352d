#include "unwind/x86/listing.h"

#include "base/sorted.h"

#define INT3 0xcc
#define MAX_SPECULATION_TRAP 32

static bool is_retpoline_call(const struct op *call, const uint8_t *after, size_t size)
{
	const size_t trap_size = sizeof(SPECULATION_TRAP) - 1;

	if (call->amount <= 0 || call->amount > MAX_SPECULATION_TRAP || size < trap_size)
		return false;
	return memcmp(after, SPECULATION_TRAP, trap_size) == 0 ||
	       (call->amount == 1 && after[0] == INT3);
}

static bool writes_top_of_stack(const struct op *op)
{
	return op->kind == OP_PUSH || (op->kind == OP_STORE && op->base == DWARF_RSP &&
				       !op->amount && op->reg != NO_REGISTER);
}

/* mov $SIZE, %eax; call probe; sub %rax, %rsp: how Rust and Zig make a large frame. */
static bool ends_stack_probe(const struct op *op)
{
	return op->clobbers == 1 << DWARF_RSP && op->base == DWARF_RAX && op[-1].kind == OP_CALL &&
	       op[-2].kind == OP_OTHER && op[-2].clobbers == 1 << DWARF_RAX && op[-2].amount > 0 &&
	       !(op[-2].marks & MARK_DIRECT);
}

/* Some ops mean something else in their company. `before` is how many of the stretch precede it. */
static void read_idiom(struct op *op, size_t before, const uint8_t *after, size_t size)
{
	if (op->kind == OP_CALL && (op->marks & MARK_DIRECT)) {
		if (is_retpoline_call(op, after, size))
			op->kind = OP_PUSH_AND_JUMP;
	} else if (op->kind == OP_POP && before && op[-1].kind == OP_CALL &&
		   (op[-1].marks & MARK_DIRECT) && !op[-1].amount) {
		op[-1].kind = OP_PUSH_AND_JUMP; /* it only wants its own address */
	} else if (op->kind == OP_RETURN && before && writes_top_of_stack(op - 1)) {
		op->kind = OP_POP_AND_JUMP;
		op->marks |= MARK_BY_POINTER;
	} else if (before > 1 && ends_stack_probe(op)) {
		op->kind = OP_SUM;
		op->reg = op->base = DWARF_RSP;
		op->amount = -op[-2].amount;
	}
}

/*
 * Linkers pad with int3 or zeros, also after a call that never returns. An odd count of zeros would
 * swallow the next function's first byte.
 */
static bool is_padding(const uint8_t *bytes, size_t size, bool is_between_blocks)
{
	return is_between_blocks ? bytes[0] == 0 || bytes[0] == INT3
				 : size > 1 && !bytes[0] && !bytes[1];
}

static struct op decode(uint64_t address, const uint8_t *bytes, size_t size, bool is_between_blocks)
{
	struct op op = { address, .target = NO_OP, .length = 1, .kind = OP_INVALID };
	struct instruction instruction;

	if (is_padding(bytes, size, is_between_blocks))
		op.kind = OP_FILLER;
	else if (instruction_decode_bytes(bytes, size, address, &instruction))
		op = op_of(&instruction);
	return op;
}

static bool is_set_apart(const struct op *op, const uint8_t *bytes)
{
	return op->kind != OP_FILLER && op->address % FUNCTION_ALIGNMENT == 0 &&
	       op[-1].length == 1 && bytes[-1] == INT3 && bytes[-2] == INT3;
}

void listing_add(struct listing *listing, uint64_t address, const uint8_t *bytes, size_t size,
		 uint32_t marks)
{
	const size_t first = listing->ops.count;
	bool is_between_blocks = false;

	if (first && size && op_end(array_last(&listing->ops)) == address)
		array_last(&listing->ops)->marks &= ~MARK_LAST;
	for (size_t done = 0; done < size;) {
		if (!array_push(&listing->ops, decode(address + done, bytes + done, size - done,
						      is_between_blocks))) {
			listing->out_of_memory = true;
			break;
		}

		struct op *op = array_last(&listing->ops);

		if (done >= 2 && is_set_apart(op, bytes + done))
			op->marks |= MARK_SET_APART;
		is_between_blocks =
			op->kind == OP_FILLER ? is_between_blocks || !bytes[done] : !op_goes_on(op);
		done += op->length;
		read_idiom(op, listing->ops.count - 1 - first, bytes + done, size - done);
	}
	if (listing->ops.count > first) {
		listing->ops.items[first].marks |= marks;
		array_last(&listing->ops)->marks |= MARK_LAST;
	}
}

/* gcc's inline retpoline jumps over a thunk of its own and calls it, which makes no new function.
 */
static bool calls_inline_thunk(const struct op *call, const struct op *target)
{
	return target->kind == OP_PUSH_AND_JUMP && target < call &&
	       call->amount > -2 * MAX_SPECULATION_TRAP && call[-1].kind == OP_POP_AND_JUMP &&
	       (call->marks & MARK_JUMPED_TO);
}

/* A helper of PCRE2's runs in its caller's frame, and pushes the address again to return. */
static bool pops_return_address(const struct op *first)
{
	return first[op_is_landing_mark(first)].kind == OP_POP;
}

static void link_op(struct listing *listing, struct op *op)
{
	const uint64_t address = op_target_address(op);
	const uint32_t index = listing_find(listing, address);

	if (index == NO_OP)
		return;

	struct op *target = &listing->ops.items[index];
	/* Where there is only one thread, C libraries jump over a lock prefix. */
	const bool skips_lock = (target->marks & MARK_LOCKED) && address == target->address + 1;

	op->target = index;
	if (address != target->address && !skips_lock) {
		op->target = NO_OP;
		if (op->kind != OP_OTHER)
			target->marks |= MARK_OVERLAPPED;
	} else if (op->kind == OP_OTHER) {
		target->marks |= MARK_POINTED_AT;
	} else if (op->kind == OP_CALL && !calls_inline_thunk(op, target) &&
		   !(listing->is_generated && pops_return_address(target))) {
		target->marks |= MARK_CALLED;
	} else {
		target->marks |= MARK_JUMPED_TO | (op_goes_on(op) ? MARK_BRANCHED_TO : 0);
	}
}

void listing_link(struct listing *listing)
{
	array_for_each(op, &listing->ops)
		if (op->marks & MARK_DIRECT)
			link_op(listing, op);
}

void listing_deinit(struct listing *listing)
{
	array_deinit(&listing->ops);
	array_deinit(&listing->cases);
}

uint32_t listing_find(const struct listing *listing, uint64_t address)
{
	const size_t count =
		sorted_count_up_to(listing->ops.items, listing->ops.count, address, address);

	return count && address < op_end(&listing->ops.items[count - 1]) ? count - 1 : NO_OP;
}

uint32_t listing_skip_filler(const struct listing *listing, uint32_t index)
{
	while (index != NO_OP && listing->ops.items[index].kind == OP_FILLER &&
	       !(listing->ops.items[index].marks & MARKS_OF_LABELS))
		index = listing_next(listing, index);
	return index;
}
