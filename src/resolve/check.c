#include "resolve/check.h"

#include <string.h>

#include "resolve/verdict.h"
#include "unwind/x86/instruction.h"
#include "unwind/x86/roots.h"

#define VERDICT_CACHE_BITS 12

/* One step of a walk. Its verdict depends on nothing else. */
struct step {
	uint64_t word;
	uint64_t target; /* what the LBR says was called, or 0 */
	uint64_t newer;	 /* the word of the newer frame, or 0 */
	uint64_t version;
};

struct verdict {
	uint32_t location;
	uint32_t tail_caller; /* a location, or 0 */
	uint8_t rejection;    /* an enum break_reason, if the frame is not believed */
	bool follows_gap, may_be_stale;
	bool needs_caller; /* it is believed only if the walk gets out of it too */
	bool is_generated;
	bool is_root;	  /* by its code: the walk did not know, and went on */
	bool is_stand_in; /* no frame */
};

struct judged_step {
	struct step step;
	struct verdict verdict;
};

/* Each bucket holds two, the newer first: judging is too dear to repeat for every collision. */
struct checker {
	struct judged_step cache[1 << VERDICT_CACHE_BITS][2];
};

struct checker *checker_new(void)
{
	return calloc(1, sizeof(struct checker));
}

void checker_free(struct checker *checker)
{
	free(checker);
}

void checker_forget(struct checker *checker)
{
	memset(checker, 0, sizeof(*checker));
}

static bool is_exact(uint64_t word)
{
	return word_step(word) == STEP_LEAF || word_step(word) == STEP_INTERRUPTED;
}

/* An address inside the frame's instruction. */
static uint64_t address_inside(uint64_t word)
{
	return word_address(word) - !is_exact(word);
}

static bool starts_function(struct code_address where)
{
	return code_function(where.code, where.address).start == where.address;
}

/* `target` is what the caller called, or 0. */
static void judge_step(const struct stack_scope *scope, const struct step *step, uint64_t target,
		       struct code_address return_addr, struct verdict *verdict)
{
	const struct code_address called = scope_find(scope, target);
	const uint64_t newer = address_inside(step->newer);
	const struct step_claim claim = { .kind = word_step(step->word),
					  .newer = newer,
					  .target = target,
					  .fit = verdict_on_call(called, scope_find(scope, newer)),
					  .is_in_lbr = step->target };
	const struct step_verdict said = verdict_on_step(scope, &claim);

	verdict->rejection = said.rejection;
	verdict->follows_gap = said.follows_gap;
	verdict->may_be_stale = said.may_be_stale;
	if (said.shows_target)
		verdict->tail_caller = scope_add_location(scope, called, IN_FUNCTION);
	/* It may be a pointer to that function, which the last call of another happens to precede.
	 */
	verdict->needs_caller =
		claim.fit > FIT_TAIL_DIRECT && !step->target && starts_function(return_addr);
}

/* Whoever makes a stack puts its root there, and Go saves a goroutine's place without a call. */
static bool needs_no_call(const struct stack_scope *scope, const struct step *step)
{
	return word_step(step->word) == STEP_RUNTIME ||
	       (word_step(step->word) == STEP_CFI &&
		(process_find_rule(scope->process, word_address(step->word) - 1).kind ==
			 RULE_ROOT ||
		 process_find_rule(scope->process, address_inside(step->newer)).kind ==
			 RULE_GO_SWITCH));
}

/* BPF follows unwind data until user space has held it against the function's instructions. */
static bool went_by_false_data(const struct stack_scope *scope, const struct step *step)
{
	return word_step(step->word) == STEP_CFI &&
	       process_find_rule(scope->process, address_inside(step->newer)).origin ==
		       ORIGIN_ANALYSIS;
}

static void judge_call(const struct stack_scope *scope, const struct step *step,
		       struct code_address return_addr, struct verdict *verdict)
{
	struct image *image = return_addr.code->binary->image;
	uint64_t target = 0;
	struct instruction call;

	/* A dead LBR entry may lie just before the true call, so its length is only a first try. */
	const bool is_lbr_call = image && step->target &&
				 instruction_find_call(image, return_addr.address,
						       word_call_length(step->word), &call);
	const bool needs_lbr =
		word_step(step->word) == STEP_LBR || word_step(step->word) == STEP_SEARCH;

	if (image && !is_lbr_call &&
	    (!instruction_find_call(image, return_addr.address, 0, &call) ||
	     (needs_lbr && step->target))) {
		if (!needs_no_call(scope, step))
			verdict->rejection = REASON_BAD_RETURN_ADDRESS;
		return;
	}
	verdict->is_root = image && root_starts_thread(image, call.address, call.next);
	if (image && call.target)
		target = word_address(step->word) + (call.target - call.next);
	else if (is_lbr_call || !image)
		target = step->target;
	judge_step(scope, step, target, return_addr, verdict);
}

/* Only a slot that is sure may make a root of a word that follows no call. */
static bool ends_coroutine(const struct step *step, struct code_address return_addr)
{
	const enum step_kind kind = word_step(step->word);
	struct image *image = return_addr.code->binary->image;
	struct instruction call;

	return image && (kind == STEP_CFI || kind == STEP_FP || kind == STEP_CODE) &&
	       !instruction_find_call(image, return_addr.address, 0, &call) &&
	       root_ends_coroutine(image, return_addr.address);
}

static struct verdict judge(const struct stack_scope *scope, const struct step *step)
{
	const uint64_t inside = address_inside(step->word);
	const struct mapping *mapping = process_find_mapping(scope->process, inside);
	struct code_address where = scope_find(scope, inside);
	struct verdict verdict = { 0 };
	enum location_precision precision = is_exact(step->word) ? AT_INSTRUCTION : AT_CALL;

	if (!mapping && word_step(step->word) != STEP_LEAF)
		return (struct verdict){ .rejection = REASON_BAD_RETURN_ADDRESS };
	if (went_by_false_data(scope, step))
		return (struct verdict){ .rejection = REASON_UNSUPPORTED_RULE };
	verdict.is_generated = mapping && mapping->code->binary->kind == MODULE_JIT;
	if (precision == AT_CALL) {
		const struct code_address return_addr = { where.code, where.address + 1 };
		const struct rule rule = code_rule(where.code, where.address);

		if (rule.kind == RULE_GO_STAND_IN)
			return (struct verdict){ .is_stand_in = true };
		if (rule.flags & RULE_NOT_CALLED) {
			where = return_addr;
			precision = AT_INSTRUCTION;
			verdict.follows_gap = word_step(step->word) == STEP_GUESS;
		} else {
			judge_call(scope, step, return_addr, &verdict);
		}
		if (verdict.rejection && ends_coroutine(step, return_addr)) {
			verdict = (struct verdict){ .is_root = true };
			where = return_addr;
			precision = AT_INSTRUCTION;
		}
	}
	if (!verdict.rejection)
		verdict.location = scope_add_location(scope, where, precision);
	return verdict;
}

static bool is_same_step(const struct step *a, const struct step *b)
{
	return !((a->word ^ b->word) | (a->newer ^ b->newer) | (a->target ^ b->target) |
		 (a->version ^ b->version));
}

/* Out of line, so that the loop over known steps stays small. */
static __attribute__((noinline)) void judge_anew(struct judged_step bucket[2],
						 const struct stack_scope *scope, struct step step)
{
	bucket[1] = bucket[0];
	bucket->step = step;
	bucket->verdict = judge(scope, &bucket->step);
}

/* The verdict lasts until the next call. */
static const struct verdict *judge_once(struct checker *checker, const struct stack_scope *scope,
					struct step step)
{
	const uint64_t mixed =
		(step.word + 31 * step.newer + (step.version << 20)) * 0x9e3779b97f4a7c15;
	struct judged_step *bucket = checker->cache[mixed >> (64 - VERDICT_CACHE_BITS)];
	struct judged_step *known = &bucket[!is_same_step(&bucket->step, &step)];

	if (!is_same_step(&known->step, &step)) {
		judge_anew(bucket, scope, step);
		return &bucket->verdict;
	}
	if (known->verdict.is_generated && !known->verdict.rejection)
		known->verdict.location =
			scope_add_location(scope, scope_find(scope, address_inside(step.word)),
					   is_exact(step.word) ? AT_INSTRUCTION : AT_CALL);
	return &known->verdict;
}

static enum frame_source source_of(enum step_kind kind, uint32_t sources)
{
	switch (kind) {
	case STEP_LEAF:
		return SOURCE_IP;
	case STEP_CFI:
		return SOURCE_CFI;
	case STEP_CODE:
		return SOURCE_CODE;
	case STEP_RUNTIME:
		return SOURCE_RUNTIME;
	case STEP_LBR:
	case STEP_SEARCH:
		return sources & USE_LBR ? SOURCE_LBR : source_of(STEP_INTERRUPTED, sources);
	case STEP_INTERRUPTED:
		/* The kernel's signal frame belongs to no one method. */
		if (sources & USE_CFI)
			return SOURCE_CFI;
		return sources & USE_FP ? SOURCE_FP : SOURCE_LBR;
	default:
		return SOURCE_FP;
	}
}

static enum break_reason reason_of(const struct check_request *request)
{
	static const uint8_t reasons[] = {
		[END_NO_RULE] = REASON_NO_UNWIND_INFO,
		[END_UNSUPPORTED_RULE] = REASON_UNSUPPORTED_RULE,
		[END_NO_FRAME_POINTER] = REASON_NO_FRAME_POINTER,
		[END_LBR] = REASON_LBR_ENDED,
		[END_SEARCH_LIMIT] = REASON_SEARCH_LIMIT,
		[END_AMBIGUOUS] = REASON_AMBIGUOUS_SLOT,
		[END_BAD_ADDRESS] = REASON_BAD_RETURN_ADDRESS,
		[END_UNREADABLE] = REASON_STACK_UNREADABLE,
		[END_DEPTH] = REASON_DEPTH_LIMIT,
		[END_JIT] = REASON_JIT_CODE,
		[END_NOT_A_CALL] = REASON_JIT_CODE,
		[END_NO_BINARY] = REASON_MISSING_BINARY,
		[END_FOREIGN] = REASON_FOREIGN_CODE,
		[END_PENDING] = REASON_MISSING_BINARY,
		[END_CODE_REPLACED] = REASON_CODE_REPLACED,
		[END_RUNTIME] = REASON_RUNTIME_UNREAD,
		[END_NOT_WALKED] = REASON_NOT_RECORDED,
	};
	const uint32_t end = request->stack->end;

	if (end == END_UNREADABLE && request->is_copy)
		return REASON_COPY_ENDED;
	return end < COUNT_OF(reasons) ? reasons[end] : REASON_NONE;
}

static enum break_reason reason_for_gap(const struct check_request *request, bool is_after_jit)
{
	if (is_after_jit)
		return REASON_JIT_CODE;
	return request->sources & USE_CFI ? REASON_NO_UNWIND_INFO : REASON_NO_FRAME_POINTER;
}

/* Generated code may not have kept rbp. A dead end past it shows that what rbp led to was stale. */
static void add_truncation(struct frame_list *list, enum break_reason reason,
			   uint32_t up_to_generated)
{
	if (reason == REASON_BAD_RETURN_ADDRESS && up_to_generated) {
		list->count = up_to_generated;
		reason = REASON_JIT_CODE;
	}
	frame_list_add(list, 0, SOURCE_TRUNCATED, reason);
}

bool checker_check(struct checker *checker, const struct stack_scope *scope,
		   const struct check_request *request, struct frame_list *list)
{
	const struct address_list words = request->stack->words;
	struct step step = { .version = scope->process->version };
	bool newer_is_generated = false, newer_needs_caller = false;
	enum break_reason rejection = REASON_NONE;
	/* How many frames came before the last step by rbp into compiled code. */
	uint32_t up_to_generated = 0;
	uint32_t before_newer = 0; /* how many came before the last frame */
	uint16_t step_count = 0;
	bool is_constant = true;

	for (uint32_t i = 0; i < words.count; i += 1 + !!step.target) {
		const bool has_target =
			i + 1 < words.count && word_step(words.items[i + 1]) == STEP_TARGET;
		const enum step_kind kind = word_step(words.items[i]);
		const enum frame_source source = i < request->stack->own_count
							 ? source_of(kind, request->sources)
							 : SOURCE_STITCH;

		step.word = words.items[i];
		step.target = has_target ? word_address(words.items[i + 1]) ?: 1 : 0;

		const struct verdict *verdict = judge_once(checker, scope, step);

		step_count++;
		if (verdict->is_stand_in)
			continue;
		rejection = verdict->rejection;
		if (rejection == REASON_BAD_RETURN_ADDRESS && kind == STEP_GUESS)
			rejection = reason_for_gap(request, newer_is_generated);
		if (rejection)
			break;
		before_newer = list->count;
		if (verdict->may_be_stale && !verdict->is_generated)
			up_to_generated = list->count;
		if (verdict->follows_gap)
			frame_list_add(list, 0, SOURCE_GAP,
				       reason_for_gap(request, newer_is_generated));
		if (verdict->tail_caller)
			frame_list_add(list, verdict->tail_caller, source, REASON_NONE);
		frame_list_add(list, verdict->location, source, REASON_NONE);
		list->frames[list->count - 1].step = step_count;
		list->frames[list->count - 1].was_searched = kind == STEP_SEARCH;
		is_constant &= !verdict->is_generated;
		step.newer = step.word;
		newer_is_generated = verdict->is_generated;
		newer_needs_caller = verdict->needs_caller;
		if (verdict->is_root)
			return is_constant;
		/* Whose rules led out of this leaf is unknown. */
		if (scope->process->lacks_unproven &&
		    !process_find_mapping(scope->process, address_inside(step.word))) {
			rejection = REASON_UNPROVEN_MAPPING;
			break;
		}
	}
	if (!rejection && request->stack->end == END_ROOT)
		return is_constant;
	rejection = rejection ?: reason_of(request);
	if (newer_needs_caller && rejection == REASON_BAD_RETURN_ADDRESS)
		list->count = before_newer;
	if (scope->process->lacks_unproven && rejection == REASON_BAD_RETURN_ADDRESS)
		rejection = REASON_UNPROVEN_MAPPING;
	add_truncation(list, rejection, up_to_generated);
	return is_constant;
}

void check_generation(const struct process *process, struct address_range spared,
		      struct walked_stack *walked)
{
	for (uint32_t i = 0; walked->generation < process->version && i < walked->words.count;
	     i++) {
		const uint64_t word = walked->words.items[i];
		const struct mapping *mapping = process_find_mapping(process, address_inside(word));

		if (word_step(word) == STEP_TARGET || !mapping ||
		    mapping->version <= walked->generation ||
		    address_inside(word) - spared.start < spared.end - spared.start)
			continue;
		*walked = (struct walked_stack){ { walked->words.items, i + 1 },
						 END_CODE_REPLACED,
						 walked->generation,
						 .slots = walked->slots };
		return;
	}
}
