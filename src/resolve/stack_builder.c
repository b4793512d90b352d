#include "resolve/stack_builder.h"

#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "resolve/check.h"
#include "resolve/entry_code.h"
#include "resolve/listed.h"
#include "resolve/lone.h"
#include "resolve/walker.h"

#define STACK_CACHE_SIZE 16384
#define MAX_TRACER_FRAMES 6

/* BPF and user space walk apart, and each keeps its own trail. */
struct thread_history {
	uint32_t tid;
	struct stitch_base of_bpf, of_copies;
	struct trail *copy_trail;
};

/* Most samples repeat an earlier stack, which the hash of their addresses then finds. */
struct cached_stack {
	uint64_t hash;
	uint32_t stack;
	uint8_t flags; /* of a listed stack */
};

struct stack_builder {
	struct session *session;
	uint32_t kernel_module;
	struct entry_code entry_code;
	struct walker *walker;
	struct checker *checker;
	struct table histories;
	const struct event *event;
	struct stitched_stack stitched;
	struct frame_list frames, scratch;
	struct cached_stack cache[STACK_CACHE_SIZE];
};

struct stack_builder *stack_builder_new(struct session *session, uint32_t kernel_module)
{
	struct stack_builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	builder->session = session;
	builder->kernel_module = kernel_module;
	builder->histories = TABLE_OF(struct thread_history, tid);
	builder->walker = walker_new();
	builder->checker = checker_new();
	if (builder->walker && builder->checker)
		return builder;
	stack_builder_free(builder);
	return NULL;
}

static void history_deinit(struct thread_history *history)
{
	stitch_base_deinit(&history->of_bpf);
	stitch_base_deinit(&history->of_copies);
	free(history->copy_trail);
}

void stack_builder_free(struct stack_builder *builder)
{
	if (!builder)
		return;
	table_for_each(struct thread_history, history, &builder->histories)
		history_deinit(history);
	table_deinit(&builder->histories);
	walker_free(builder->walker);
	checker_free(builder->checker);
	free(builder);
}

void stack_builder_forget_thread(struct stack_builder *builder, uint32_t tid)
{
	struct thread_history *history = table_find(&builder->histories, &tid);

	if (history) {
		history_deinit(history);
		table_remove(&builder->histories, history);
	}
}

void stack_builder_forget_stacks(struct stack_builder *builder)
{
	memset(builder->cache, 0, sizeof(builder->cache));
}

void stack_builder_start_over(struct stack_builder *builder, uint32_t kernel_module)
{
	builder->kernel_module = kernel_module;
	checker_forget(builder->checker);
	stack_builder_forget_stacks(builder);
}

static uint32_t add_jit_location(void *context, const struct location *location)
{
	const struct stack_builder *builder = context;

	return symbolizer_add_jit_location(builder->session->symbolizer, builder->session->catalog,
					   builder->event->pid, builder->event->time, location);
}

/* Without the memory for a history, stacks merely stay unjoined. */
static struct walked_stack walk_copy(struct stack_builder *builder, const struct process *process,
				     struct stitch_base **base)
{
	const uint32_t sources = builder->session->run.sources;
	const struct raw_sample *raw = &builder->event->sample;
	struct thread_history *history = NULL;

	if (raw->branch_count && (sources & USE_STITCH))
		history = table_add(&builder->histories, &builder->event->tid, NULL);
	if (history && !history->copy_trail)
		history->copy_trail = calloc(1, sizeof(struct trail));
	*base = history ? &history->of_copies : NULL;
	return walker_walk(builder->walker,
			   &(struct walker_input){ raw, sources, process_find_rule, process,
						   history ? history->copy_trail : NULL });
}

static struct cached_stack *find_cached(struct stack_builder *builder, struct address_list list,
					uint64_t facts[3], uint64_t *hash)
{
	facts[0] = hash_bytes(list.items, list.count * sizeof(uint64_t));
	*hash = hash_bytes(facts, 3 * sizeof(uint64_t));
	return &builder->cache[*hash % STACK_CACHE_SIZE];
}

static uint32_t check_and_intern(struct stack_builder *builder, const struct stack_scope *scope,
				 const struct check_request *request)
{
	const struct stitched_stack *stack = request->stack;
	uint64_t facts[3] = { 0, scope->process->version,
			      join_halves(stack->own_count, stack->end) };
	uint64_t hash;
	struct cached_stack *cached = find_cached(builder, stack->words, facts, &hash);

	if (cached->hash == hash && !builder->session->run.has_lone_stacks)
		return cached->stack;

	const bool is_constant = checker_check(builder->checker, scope, request, &builder->frames);
	const uint32_t id = frame_list_intern(&builder->frames, scope->catalog);

	if (is_constant)
		*cached = (struct cached_stack){ hash, id };
	return id;
}

static struct stack_outcome add_walked(struct stack_builder *builder,
				       const struct stack_scope *scope, struct sample *sample)
{
	const struct raw_sample *raw = &builder->event->sample;
	const bool is_copy = raw->form == USER_STACK_COPIED;
	struct walked_stack walked = raw->walked;
	struct stitch_base *base = NULL;

	check_generation(scope->process, &walked);
	if (is_copy && walked.end != END_CODE_REPLACED) {
		walked = walk_copy(builder, scope->process, &base);
		sample->flags |= SAMPLE_COPIED;
	} else if (walked.sequence || walked.joins) {
		struct thread_history *history =
			table_add(&builder->histories, &builder->event->tid, NULL);

		base = history ? &history->of_bpf : NULL;
	}

	stitch(base, &walked, &builder->stitched);
	sample->stack =
		check_and_intern(builder, scope,
				 &(struct check_request){ &builder->stitched,
							  builder->session->run.sources, is_copy });
	return (struct stack_outcome){ .used_old_mappings =
					       is_copy || walked.generation == GENERATION_LEARNED ||
					       walked.generation < scope->process->version,
				       .is_leaf_unmapped = is_copy && walked.end == END_PENDING,
				       .ended_outside_code =
					       is_copy && walked.end == END_BAD_ADDRESS };
}

static bool has_generated_code(const struct frame_list *list, const struct catalog *catalog)
{
	for (uint32_t i = 0; i < list->count; i++) {
		const struct location *location =
			catalog_location(catalog, list->frames[i].location);

		if (catalog_module(catalog, location->module)->kind == MODULE_JIT)
			return true;
	}
	return false;
}

static void add_listed(struct stack_builder *builder, const struct stack_scope *scope,
		       struct sample *sample)
{
	const struct raw_sample *raw = &builder->event->sample;
	const uint64_t rest[] = { hash_bytes(raw->branches,
					     raw->branch_count * sizeof(struct branch)),
				  raw->user_ip, raw->is_foreign };
	uint64_t facts[3] = { 0, scope->process->version, hash_bytes(rest, sizeof(rest)) }, hash;
	struct cached_stack *cached = find_cached(builder, raw->chain, facts, &hash);

	if (cached->hash != hash || builder->session->run.has_lone_stacks) {
		cached->flags = listed_merge(scope, raw, &builder->frames);
		cached->stack = frame_list_intern(&builder->frames, scope->catalog);
		cached->hash = has_generated_code(&builder->frames, scope->catalog) ? 0 : hash;
	}
	sample->stack = cached->stack;
	sample->flags |= cached->flags;
}

static uint32_t add_kernel_location(struct stack_builder *builder, uint64_t address, bool is_exact)
{
	return catalog_add_location(
		builder->session->catalog,
		&(struct location){ .address = address - !is_exact,
				    .module = builder->kernel_module,
				    .precision = is_exact ? AT_INSTRUCTION : AT_CALL });
}

static bool is_tracer(struct stack_builder *builder, uint64_t return_addr)
{
	static const char *const prefixes[] = { "bpf_prog_", "bpf_trace_run", "__bpf_trace_",
						"__traceiter_" };
	const struct catalog *catalog = builder->session->catalog;
	const uint32_t location = add_kernel_location(builder, return_addr, false);
	struct error ignored;

	if (!catalog_naming(catalog, location))
		session_name(builder->session, NAMED_BY_SYMBOL, &ignored);

	const struct naming *naming = catalog_naming(catalog, location);

	if (!naming)
		return false;

	const uint32_t function = catalog->lines.items[naming->first_line].function;
	const char *name = catalog_string(catalog, catalog_function(catalog, function)->name);

	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static uint32_t add_kernel_frames(struct stack_builder *builder, uint32_t stack)
{
	const struct raw_sample *raw = &builder->event->sample;
	/* The last fact sets these apart from user stacks. */
	uint64_t facts[3] = { 0, join_halves(stack, raw->has_tracer_frames), UINT64_MAX }, hash;
	struct cached_stack *cached = find_cached(builder, raw->kernel, facts, &hash);
	uint32_t first = 0;

	if (cached->hash == hash)
		return cached->stack;
	for (uint32_t i = 0;
	     raw->has_tracer_frames && i < MIN(raw->kernel.count, MAX_TRACER_FRAMES); i++)
		if (is_tracer(builder, raw->kernel.items[i]))
			first = i + 1;
	for (uint32_t i = raw->kernel.count; i-- > first;)
		stack = catalog_add_frame(builder->session->catalog, stack,
					  add_kernel_location(builder, raw->kernel.items[i],
							      i == 0 && !raw->has_tracer_frames),
					  SOURCE_KERNEL);
	*cached = (struct cached_stack){ hash, stack };
	return stack;
}

static uint32_t add_precise_location(struct stack_builder *builder, const struct stack_scope *scope,
				     uint64_t address)
{
	if (address >> 63)
		return add_kernel_location(builder, address, true);
	return scope_add_location(scope, scope_find(scope, address), AT_INSTRUCTION);
}

static struct stack_outcome build(struct stack_builder *builder, const struct process *process,
				  const struct event *event, struct sample *sample)
{
	const struct stack_scope scope = { builder->session->catalog, process, add_jit_location,
					   builder };
	const struct raw_sample *raw = &event->sample;
	struct stack_outcome outcome = { 0 };

	builder->event = event;
	builder->frames.count = 0;
	if (raw->form == USER_STACK_NONE) {
		sample->flags |= SAMPLE_KERNEL_ONLY;
	} else if (raw->form == USER_STACK_LISTED) {
		add_listed(builder, &scope, sample);
	} else {
		outcome = add_walked(builder, &scope, sample);
	}
	if (builder->session->run.has_lone_stacks)
		lone_stacks_add(&scope, raw,
				raw->form == USER_STACK_COPIED && !raw->chain.count
					? walker_follow_rbp(builder->walker, raw)
					: raw->chain,
				&builder->frames, &builder->scratch, sample->lone_stacks);
	if (raw->kernel.count)
		sample->stack = add_kernel_frames(builder, sample->stack);
	if (!sample->stack)
		sample->stack =
			catalog_add_mark(scope.catalog, 0, SOURCE_TRUNCATED, REASON_NOT_RECORDED);
	if (raw->precise_address)
		sample->precise_location =
			add_precise_location(builder, &scope, raw->precise_address);
	return outcome;
}

static bool has_stale_user_part(struct stack_builder *builder, const struct raw_sample *raw)
{
	const struct session *session = builder->session;

	return raw->is_in_entry_code && raw->user_ip && raw->kernel.count &&
	       !entry_code_has_saved_user(&builder->entry_code, session->symbolizer,
					  catalog_module(session->catalog, builder->kernel_module),
					  raw->kernel.items[0]);
}

struct stack_outcome stack_builder_build(struct stack_builder *builder,
					 const struct process *process, const struct event *event,
					 struct sample *sample)
{
	const struct raw_sample *raw = &event->sample;

	if (!has_stale_user_part(builder, raw))
		return build(builder, process, event, sample);

	struct event kernel_part = *event;

	kernel_part.sample = (struct raw_sample){ .form = USER_STACK_NONE,
						  .kernel = raw->kernel,
						  .precise_address = raw->precise_address };
	return build(builder, process, &kernel_part, sample);
}
