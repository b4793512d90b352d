#include "resolve/stack_builder.h"

#include <string.h>

#include "base/hash.h"
#include "process/generated_code.h"
#include "resolve/branch_history.h"
#include "resolve/check.h"
#include "resolve/copy_pass.h"
#include "resolve/interleave.h"
#include "resolve/kernel_frames.h"
#include "resolve/listed.h"
#include "resolve/lone.h"
#include "resolve/walker.h"

#define STACK_CACHE_SIZE 16384

/* BPF and user space walk apart, and each keeps its own trail. */
struct thread_history {
	uint32_t tid;
	struct stitch_base of_bpf, of_copies;
	struct trail *copy_trail;
};

enum key_kind {
	KEY_OF_WALK,
	KEY_OF_COPY,
	KEY_OF_LIST,
	KEY_OF_KERNEL,
};

/* All that a stack depends on. */
struct stack_key {
	uint64_t kind;
	uint64_t addresses; /* their hash */
	uint64_t setting;   /* the version of the mappings, or the user stack under kernel frames */
	uint64_t details;
	uint64_t runtime_items, slots; /* their hashes */
};

/* Most samples repeat an earlier stack, which the hash of its key then finds. */
struct cached_stack {
	uint64_t hash;
	uint32_t stack;
	uint8_t flags; /* of a listed stack */
};

struct stack_builder {
	const struct resolve_context *context;
	struct entry_code entry_code;
	struct walker *walker;
	struct checker *checker;
	struct table histories;
	struct script_names *script_names;
	const struct event *event;
	const struct runtime_host *host;
	struct runtime_items items;
	struct runtime_pass pass; /* for copies */
	struct stitched_stack stitched;
	struct frame_list frames, scratch;
	struct cached_stack cache[STACK_CACHE_SIZE];
};

struct stack_builder *stack_builder_new(const struct resolve_context *context,
					struct script_names *script_names)
{
	struct stack_builder *builder = calloc(1, sizeof(*builder));

	if (!builder)
		return NULL;
	builder->context = context;
	builder->script_names = script_names;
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

void stack_builder_start_over(struct stack_builder *builder)
{
	checker_forget(builder->checker);
	memset(builder->cache, 0, sizeof(builder->cache));
}

static uint32_t add_jit_location(void *self, const struct location *location)
{
	const struct stack_builder *builder = self;
	const struct resolve_context *context = builder->context;

	/* Its runtime names such a frame, so a perf map is not asked. */
	if (builder->items.count && runtime_steps_out_of(builder->host, location->address))
		return catalog_add_location(context->catalog,
					    &(struct location){ .module = location->module });
	return context->namer.add_jit_location(context->namer.self, context->catalog,
					       builder->event->pid, builder->event->time, location);
}

/* The context of find_rule_for_copy. */
struct copy_source {
	const struct process *process;
	const struct event *event;
};

/* Generated code is read from the process, while that lives. */
static struct rule find_rule_for_copy(const void *context, uint64_t address)
{
	const struct copy_source *source = context;
	const struct raw_sample *raw = &source->event->sample;
	const struct rule rule = process_find_rule(source->process, address);

	if (rule.kind != RULE_JIT || !source->process->generated)
		return rule;
	return generated_code_rule(
		source->process->generated,
		&(struct generated_place){
			source->process,
			process_find_mapping(source->process, address)->code->advisor,
			source->event->tid, address,
			address == raw->registers[DWARF_RIP] ? (const uint64_t *)raw->code
							     : NULL });
}

/* Without the memory for a history, stacks merely stay unjoined. */
static struct walked_stack walk_copy(struct stack_builder *builder, const struct process *process,
				     struct stitch_base **base)
{
	const uint32_t sources = builder->context->run->sources;
	const struct raw_sample *raw = &builder->event->sample;
	struct thread_history *history = NULL;

	if (raw->branch_count && (sources & USE_STITCH))
		history = table_add(&builder->histories, &builder->event->tid, NULL);
	if (history && !history->copy_trail)
		history->copy_trail = calloc(1, sizeof(struct trail));
	*base = history ? &history->of_copies : NULL;

	const bool has_pass = copy_pass_begin(&builder->pass, builder->host);
	const struct walked_stack walked = walker_walk(
		builder->walker,
		&(struct walker_input){ raw, sources, find_rule_for_copy,
					&(struct copy_source){ process, builder->event },
					history ? history->copy_trail : NULL,
					has_pass ? builder->host : NULL, &builder->pass });

	if (has_pass)
		builder->items = copy_pass_end(&builder->pass, builder->host, builder->event,
					       builder->script_names);
	return walked;
}

static uint64_t hash_list(struct address_list list)
{
	return hash_bytes(list.items, list.count * sizeof(uint64_t));
}

static struct cached_stack *find_cached(struct stack_builder *builder, const struct stack_key *key,
					uint64_t *hash)
{
	*hash = hash_bytes(key, sizeof(*key));
	return &builder->cache[*hash % STACK_CACHE_SIZE];
}

static uint32_t check_and_intern(struct stack_builder *builder, const struct stack_scope *scope,
				 const struct check_request *request)
{
	const struct stitched_stack *stack = request->stack;
	const struct runtime_items items = builder->items;
	const struct stack_key key = {
		request->is_copy ? KEY_OF_COPY : KEY_OF_WALK,
		hash_list(stack->words),
		scope->process->version,
		join_halves(stack->own_count, stack->end),
		items.count ? hash_bytes(items.items, items.count * sizeof(*items.items)) : 0,
		items.count ? hash_list(stack->slots) : 0
	};
	uint64_t hash;
	struct cached_stack *cached = find_cached(builder, &key, &hash);

	if (cached->hash == hash && !builder->context->run->has_lone_stacks)
		return cached->stack;

	bool is_constant = checker_check(builder->checker, scope, request, &builder->frames);

	if (builder->host)
		is_constant =
			interleave(&(struct interleaving){ scope->catalog, builder->script_names,
							   builder->host, items, stack->slots },
				   &builder->frames, &builder->scratch);

	const uint32_t id = frame_list_intern(builder->host ? &builder->scratch : &builder->frames,
					      scope->catalog);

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
	struct address_range runtime_code = { 0 };

	if (builder->host && raw->runtime.count)
		runtime_code = builder->host->setup.code;
	check_generation(scope->process, runtime_code, &walked);
	if (is_copy && walked.end != END_CODE_REPLACED) {
		walked = walk_copy(builder, scope->process, &base);
		sample->flags |= SAMPLE_COPIED;
	} else if (walked.sequence || walked.joins) {
		struct thread_history *history =
			table_add(&builder->histories, &builder->event->tid, NULL);

		base = history ? &history->of_bpf : NULL;
	}

	stitch(base, &walked, &builder->stitched);
	sample->stack = check_and_intern(builder, scope,
					 &(struct check_request){ &builder->stitched,
								  builder->context->run->sources,
								  is_copy });

	/* A JIT keeps mapping code, so its next stack that ends outside code may well be sound. */
	const bool has_jit = builder->host && builder->host->runtime->jit_frames;

	return (struct stack_outcome){
		.used_old_mappings = is_copy || walked.generation == GENERATION_LEARNED ||
				     walked.generation < scope->process->version,
		.is_leaf_unmapped = is_copy && walked.end == END_PENDING,
		.ended_outside_code = is_copy && walked.end == END_BAD_ADDRESS && !has_jit
	};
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
	const struct stack_key key = { KEY_OF_LIST, hash_list(raw->chain), scope->process->version,
				       hash_bytes(rest, sizeof(rest)) };
	uint64_t hash;
	struct cached_stack *cached = find_cached(builder, &key, &hash);

	if (cached->hash != hash || builder->context->run->has_lone_stacks) {
		cached->flags = listed_merge(scope, raw, &builder->frames);
		cached->stack = frame_list_intern(&builder->frames, scope->catalog);
		cached->hash = has_generated_code(&builder->frames, scope->catalog) ? 0 : hash;
	}
	sample->stack = cached->stack;
	sample->flags |= cached->flags;
}

static uint32_t add_kernel_frames(struct stack_builder *builder, uint32_t stack)
{
	const struct raw_sample *raw = &builder->event->sample;
	const struct stack_key key = { KEY_OF_KERNEL, hash_list(raw->kernel), stack,
				       raw->has_tracer_frames };
	uint64_t hash;
	struct cached_stack *cached = find_cached(builder, &key, &hash);

	if (cached->hash != hash)
		*cached = (struct cached_stack){
			hash, kernel_add_frames(&builder->entry_code, builder->context, raw, stack)
		};
	return cached->stack;
}

static uint32_t add_precise_location(struct stack_builder *builder, const struct stack_scope *scope,
				     uint64_t address)
{
	if (address >> 63)
		return kernel_add_location(builder->context, address, true);
	return scope_add_location(scope, scope_find(scope, address), AT_INSTRUCTION);
}

static struct stack_outcome build(struct stack_builder *builder, const struct process *process,
				  const struct event *event, struct sample *sample)
{
	const struct stack_scope scope = { builder->context->catalog, process, add_jit_location,
					   builder };
	const struct raw_sample *raw = &event->sample;
	struct stack_outcome outcome = { 0 };

	builder->event = event;
	builder->items = raw->runtime;
	builder->frames.count = 0;
	if (raw->form == USER_STACK_NONE) {
		sample->flags |= SAMPLE_KERNEL_ONLY;
	} else if (raw->form == USER_STACK_LISTED) {
		add_listed(builder, &scope, sample);
	} else {
		outcome = add_walked(builder, &scope, sample);
	}
	if (builder->context->run->has_lone_stacks)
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
	branch_history_count(builder->context, &scope, raw, sample);
	return outcome;
}

struct stack_outcome stack_builder_build(struct stack_builder *builder,
					 const struct process *process,
					 const struct runtime_host *host, const struct event *event,
					 struct sample *sample)
{
	const struct raw_sample *raw = &event->sample;
	const struct run *run = builder->context->run;
	/* Lone stacks are judged by the merged one, so that has to be as native as they are. */
	const bool is_interleaved = (run->sources & USE_RUNTIME) && !run->has_lone_stacks && host &&
				    host->runtime->add_location;

	builder->host = is_interleaved ? host : NULL;
	if (!kernel_has_stale_user_part(&builder->entry_code, builder->context, raw))
		return build(builder, process, event, sample);

	struct event kernel_part = *event;

	kernel_part.sample = (struct raw_sample){ .form = USER_STACK_NONE,
						  .kernel = raw->kernel,
						  .history = raw->history,
						  .precise_address = raw->precise_address };
	return build(builder, process, &kernel_part, sample);
}
