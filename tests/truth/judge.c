#include "judge.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"

#define MAX_EXAMPLES 12
#define PAGE_BYTES 4096

struct judge {
	const struct catalog *catalog;
	/* For each module, what its addresses are moved by. The leaves tell, as the pc is known. */
	uint64_t *biases;
	struct table places, wrong_functions, marked_functions;
};

static const struct location *location_of(const struct judge *judge, uint32_t stack)
{
	return catalog_location(judge->catalog, catalog_frame(judge->catalog, stack)->location);
}

static uint64_t address_of(const struct judge *judge, uint32_t stack)
{
	const struct location *location = location_of(judge, stack);

	return location->address + judge->biases[location->module];
}

static uint32_t user_part(const struct catalog *catalog, uint32_t stack)
{
	while (stack && catalog_frame(catalog, stack)->source == SOURCE_KERNEL)
		stack = catalog_frame(catalog, stack)->caller;
	return stack;
}

static const char *name_of(const struct judge *judge, uint32_t stack)
{
	const struct catalog *catalog = judge->catalog;
	const uint32_t location = catalog_frame(catalog, stack)->location;

	return catalog_string(
		catalog, catalog_function(catalog, catalog_real_function(catalog, location))->name);
}

/* Go takes a thread over for good in these, and its own tracebacks end there too. */
static bool is_go_thread_start(const struct judge *judge, uint32_t stack)
{
	return !catalog_frame(judge->catalog, stack)->caller &&
	       (text_starts_with(name_of(judge, stack), "runtime.mstart") ||
		text_starts_with(name_of(judge, stack), "runtime.rt0_go"));
}

/*
 * Whether each frame of `shown` is a call of `truth`, in order, with a mark wherever some are left
 * out. A stack may end at a function that has changed stacks, as a scheduler does.
 */
static bool agrees(const struct judge *judge, uint32_t shown, const struct call *truth,
		   bool may_end)
{
	if (!shown)
		return !truth || may_end || truth->kind == CALL_PLANTED;

	const struct frame *frame = catalog_frame(judge->catalog, shown);

	if (frame->source == SOURCE_TRUNCATED)
		return true;
	if (!truth)
		return false;
	if (frame->source == SOURCE_GAP)
		return agrees(judge, frame->caller, truth, false) ||
		       agrees(judge, shown, truth->caller, false);
	if (location_of(judge, shown)->precision == IN_FUNCTION)
		return truth->may_have_jumped && address_of(judge, shown) == truth->target &&
		       agrees(judge, frame->caller, truth, false);
	/* A call is shown by its last byte, and what no call precedes by its own address. */
	return truth->return_addr - address_of(judge, shown) <= 1 &&
	       agrees(judge, frame->caller, truth->caller,
		      truth->is_on_new_stack || is_go_thread_start(judge, shown));
}

static bool is_true(const struct judge *judge, const struct stop *stop, uint32_t shown)
{
	const uint32_t callers = catalog_frame(judge->catalog, shown)->caller;
	const struct call landing = { stop->landing.stack, .return_addr = stop->landing.pc };

	return address_of(judge, shown) == stop->pc &&
	       (agrees(judge, callers, stop->stack,
		       stop->has_left_stack || is_go_thread_start(judge, shown)) ||
		(stop->landing.pc && (agrees(judge, callers, &landing, false) ||
				      agrees(judge, callers, landing.caller, false))));
}

static void print_frame(const struct judge *judge, uint32_t stack)
{
	const struct catalog *catalog = judge->catalog;
	const struct frame *frame = catalog_frame(catalog, stack);
	const struct location *location = location_of(judge, stack);

	if (frame_source_is_mark(frame->source)) {
		printf("\t%s %s\n", frame_mark_name(frame->source),
		       break_reason_text(frame->reason)->id);
		return;
	}

	printf("\t%" PRIx64 " %s+0x%" PRIx64 " %s by %s%s\n", address_of(judge, stack),
	       catalog_module_name(catalog, location->module), location->address,
	       name_of(judge, stack), frame_source_name(frame->source),
	       location->precision == IN_FUNCTION ? ", as a tail call" : "");
}

/* One for each function is enough. */
static void print_example(const struct judge *judge, struct table *examples, const char *verdict,
			  const struct stop *stop, uint32_t shown)
{
	const uint32_t function = catalog_real_function(
		judge->catalog, catalog_frame(judge->catalog, shown)->location);
	bool is_new = false;

	if (examples->count < MAX_EXAMPLES)
		table_add(examples, &function, &is_new);
	if (!is_new)
		return;
	printf("%s:\n", verdict);
	for (; shown; shown = catalog_frame(judge->catalog, shown)->caller)
		print_frame(judge, shown);
	printf("  the truth: %" PRIx64, stop->pc);
	for (const struct call *call = stop->stack; call; call = call->caller)
		printf(" %" PRIx64, call->return_addr);
	putchar('\n');
}

#define DEFINE_ORDER(name, type)                                                               \
	static int name(const void *first, const void *second)                                 \
	{                                                                                      \
		const type *a = first, *b = second;                                            \
                                                                                               \
		return a->tid != b->tid ? COMPARE(a->tid, b->tid) : COMPARE(a->time, b->time); \
	}

DEFINE_ORDER(compare_stops, struct stop)
DEFINE_ORDER(compare_sightings, struct sighting)

/* For each stop, the user stack of the thread's last sample since the stop before; else 0. */
static uint32_t *pair_up(const struct tracer *tracer, const struct sighting *sighting,
			 const struct sighting *end, const struct catalog *catalog)
{
	uint32_t *shown = calloc(tracer->stops.count + 1, sizeof(*shown));

	for (size_t i = 0; shown && i < tracer->stops.count; i++) {
		const struct stop *stop = &tracer->stops.items[i];
		const struct sighting limit = { stop->time, stop->tid };

		for (; sighting < end && compare_sightings(sighting, &limit) <= 0; sighting++)
			if (sighting->tid == stop->tid)
				shown[i] = user_part(catalog, sighting->stack);
	}
	return shown;
}

struct score judge_stops(struct tracer *tracer, struct sighting *sightings, size_t count,
			 const struct catalog *catalog, bool prints_marked)
{
	struct judge judge = { catalog,
			       calloc(catalog->modules.count, sizeof(uint64_t)),
			       { sizeof(uint64_t), sizeof(uint64_t) },
			       { sizeof(uint32_t), sizeof(uint32_t) },
			       { sizeof(uint32_t), sizeof(uint32_t) } };
	struct score score = { 0 };

	array_sort(&tracer->stops, compare_stops);
	qsort(sightings, count, sizeof(*sightings), compare_sightings);

	uint32_t *shown = pair_up(tracer, sightings, sightings + count, catalog);

	if (!shown || !judge.biases)
		abort();
	for (size_t i = 0; i < tracer->stops.count; i++) {
		const struct location *leaf = location_of(&judge, shown[i]);
		const uint64_t bias = tracer->stops.items[i].pc - leaf->address;

		if (shown[i] && bias % PAGE_BYTES == 0)
			judge.biases[leaf->module] = bias;
	}
	for (size_t i = 0; i < tracer->stops.count; i++) {
		const struct stop *stop = &tracer->stops.items[i];

		if (!shown[i] || !stack_is_known(stop->stack)) {
			score.unjudged++;
			continue;
		}
		table_add(&judge.places, &stop->pc, NULL);
		if (!is_true(&judge, stop, shown[i])) {
			score.wrong++;
			print_example(&judge, &judge.wrong_functions, "wrong", stop, shown[i]);
		} else if (catalog_stack_is_complete(catalog, shown[i])) {
			score.exact++;
		} else {
			score.marked++;
			if (prints_marked)
				print_example(&judge, &judge.marked_functions, "marked", stop,
					      shown[i]);
		}
	}
	score.places = judge.places.count;
	table_deinit(&judge.places);
	table_deinit(&judge.wrong_functions);
	table_deinit(&judge.marked_functions);
	free(judge.biases);
	free(shown);
	return score;
}
