#include "resolve/walker.h"

#include <string.h>

#include "bpf/loop.h"

_Static_assert(USE_LBR == SOURCE_BIT(SOURCE_LBR) && USE_FP == SOURCE_BIT(SOURCE_FP) &&
		       USE_CFI == SOURCE_BIT(SOURCE_CFI) &&
		       USE_STITCH == SOURCE_BIT(SOURCE_STITCH) &&
		       USE_CODE == SOURCE_BIT(SOURCE_CODE) &&
		       USE_RUNTIME == SOURCE_BIT(SOURCE_RUNTIME),
	       "the walker takes a set of SOURCE_BITs");

struct walker {
	struct walk walk;
	struct {
		uint64_t words[2 * MAX_WORDS];
	} record;
	struct walker_input input;
	uint32_t last_sequence;
	uint64_t chain[MAX_DEPTH];
	uint64_t slots[2 * MAX_DEPTH];
};

static bool walk_word_at_hand(const struct walker *w, uint64_t address, uint64_t *word)
{
	const struct raw_sample *sample = w->input.sample;
	const uint64_t offset = address - sample->memory_address;

	if (offset >= sample->memory_size || sample->memory_size - offset < sizeof(*word))
		return false;
	memcpy(word, sample->memory + offset, sizeof(*word));
	return true;
}

static bool walk_load(struct walker *w, uint64_t address)
{
	return walk_word_at_hand(w, address, &w->walk.loaded);
}

/* Beside the stack, a copy holds at most a few instructions from the pc on. */
static bool walk_peek(struct walker *w, uint64_t address)
{
	const struct raw_sample *sample = w->input.sample;
	const uint64_t offset = address - sample->registers[DWARF_RIP];

	if (!sample->code || offset > (COPIED_CODE_WORDS - 1) * sizeof(uint64_t))
		return walk_load(w, address);
	memcpy(&w->walk.loaded, (const char *)sample->code + offset, sizeof(uint64_t));
	return true;
}

static void walk_find_rule(struct walker *w, uint64_t pc)
{
	w->walk.rule = w->input.find_rule(w->input.context, pc);
}

static bool walk_rule_at_hand(struct walker *w, uint64_t pc)
{
	const struct rule rule = w->input.find_rule(w->input.context, pc);

	if (rule.kind >= RULE_UNMAPPED)
		return false;
	w->walk.rule = rule;
	return true;
}

/* BPF has undone return probes in the copies that it makes. */
#define walk_unhook(w) (void)(w)

#define walk_trail(w) ((w)->input.trail)

#define WALKS_WITH_RUNTIME
#include "bpf/walk/trail.h"

static bool load_for_runtime(void *walker, uint64_t address)
{
	return walk_load(walker, address);
}

static inline bool walk_step_by_runtime(struct walker *w)
{
	return w->input.host->runtime->step(&(struct stepper){ &w->walk, load_for_runtime, w },
					    w->input.pass);
}

struct walker *walker_new(void)
{
	return calloc(1, sizeof(struct walker));
}

void walker_free(struct walker *walker)
{
	free(walker);
}

static void take_input(struct walk *walk, const struct walker_input *input)
{
	const struct raw_sample *sample = input->sample;

	memcpy(walk->registers, sample->registers, sizeof(walk->registers));
	walk->pc = sample->registers[DWARF_RIP];
	walk->known_registers = sample->known_registers;
	walk->sources = input->sources;
	walk->stack_top = walk->thread_pointer = 0;
	walk->runtime_code.start = input->host ? input->host->setup.code.start : 0;
	walk->runtime_code.size =
		input->host ? input->host->setup.code.end - walk->runtime_code.start : 0;
	walk->branch_count = MIN(sample->branch_count, MAX_BRANCHES);
	for (uint32_t i = 0; i < walk->branch_count; i++)
		walk->branches[i] = (struct walk_branch){ sample->branches[i].call_site,
							  sample->branches[i].target };
}

/*
 * Drops the oldest frame if rbp led to it in generated code. A copy lacks that code, so nothing
 * shows that a call precedes the address, unless the walk went on from it.
 */
static void drop_unproven_frame(struct walker *walker)
{
	struct walk *walk = &walker->walk;
	const uint64_t last = walk->depth > 1 ? walker->record.words[walk->word_count - 1] : 0;

	if (walk->end != END_DEPTH && word_step(last) == STEP_JIT &&
	    walker->input.find_rule(walker->input.context, word_address(last)).kind == RULE_JIT) {
		walk->word_count--;
		walk->leaves_trail = false;
	}
}

/* Whether a frameless stub, as height_in_stub knows them, could have its return address here. */
static bool may_be_stub(struct walker *walker, uint64_t sp, uint64_t rbp)
{
	for (uint64_t at = sp + 8; at < rbp && at - sp <= INT8_MAX; at += 16)
		if (walk_load(walker, at) && returns_to_compiled_code(walker, walker->walk.loaded))
			return true;
	return false;
}

/*
 * rbp leads out of such a stub past its compiled caller. A copy lacks the code that would tell a
 * stub from a frame, so a step that may have left one becomes a guess.
 */
static void doubt_steps_out_of_stubs(struct walker *walker)
{
	const struct stack_slot *slots = walker->walk.slots;
	uint64_t *words = walker->record.words;

	for (uint32_t i = 0, depth = 0; i < walker->walk.word_count;
	     depth += word_step(words[i++]) != STEP_TARGET)
		if (depth > 1 && word_step(words[i]) == STEP_JIT && !word_call_length(words[i]) &&
		    returns_to_compiled_code(walker, word_address(words[i])) &&
		    may_be_stub(walker, slots[depth - 1].address + 8, slots[depth].address - 8))
			words[i] = step_word(STEP_GUESS, 0, words[i]);
}

/* Those of the frames that BPF walked before it copied the stack come first. */
static struct address_list list_slots(struct walker *walker)
{
	const struct raw_sample *sample = walker->input.sample;
	const struct walked_stack *newer = &sample->walked;
	uint32_t count = 0;

	for (uint32_t i = 0; i < newer->words.count; i++) {
		if (word_step(newer->words.items[i]) == STEP_TARGET)
			continue;
		if (count >= MIN(newer->slots.count, MAX_DEPTH))
			return (struct address_list){ 0 };
		walker->slots[count] = newer->slots.items[count];
		count++;
	}
	for (uint32_t i = 0; i < walker->walk.depth; i++)
		walker->slots[count + i] = walker->walk.slots[i].address;
	if (count)
		walker->slots[count] = sample->registers[DWARF_RSP] - sizeof(uint64_t);
	return (struct address_list){ walker->slots, count + walker->walk.depth };
}

struct walked_stack walker_walk(struct walker *walker, const struct walker_input *input)
{
	struct walk *walk = &walker->walk;
	const struct address_list newer = input->sample->walked.words;
	struct walked_stack result = { .generation = GENERATION_CURRENT };

	walker->input = *input;
	take_input(walk, input);
	/* Their slots are unknown, so this stack can neither join a trail nor leave one. */
	if (newer.count)
		walker->input.trail = NULL;
	walk_start(walker, input->sample->first_step);
	if (walk->depth)
		walk_on(walker);
	if (walker->input.trail && walk_is_stuck(walk) && walk_join_trail(walker))
		result.joins = input->trail->sequence;
	if (walk_start_guessing(walker))
		walk_on(walker);
	drop_unproven_frame(walker);
	doubt_steps_out_of_stubs(walker);
	if (walker->input.trail && walk->leaves_trail)
		result.sequence = walk_leave_trail(walker, ++walker->last_sequence);
	result.words =
		(struct address_list){ walker->record.words, newer.count + walk->word_count };
	if (newer.count) {
		memmove(walker->record.words + newer.count, walker->record.words,
			walk->word_count * sizeof(uint64_t));
		memcpy(walker->record.words, newer.items, newer.count * sizeof(uint64_t));
	}
	result.slots = list_slots(walker);
	result.end = walk->end;
	result.held_count = walk->held_count;
	return result;
}

struct address_list walker_follow_rbp(struct walker *walker, const struct raw_sample *sample)
{
	uint64_t rbp = sample->registers[DWARF_RBP];
	uint32_t count = 0;

	walker->input.sample = sample;
	walker->chain[count++] = sample->registers[DWARF_RIP];
	while (count < MAX_DEPTH && walk_load(walker, rbp + 8)) {
		walker->chain[count++] = walker->walk.loaded;
		if (!walk_load(walker, rbp))
			break;
		rbp = walker->walk.loaded;
	}
	return (struct address_list){ walker->chain, count };
}
