#include "analysis/waits.h"

#include "base/clock.h"
#include "base/scope.h"

#define LEAST_IDLE_SHARE_OF_RUN 0.5
#define LEAST_IDLE_SHARE_OF_THREAD 0.8
#define MOST_IDLE_SLEEPS_A_SECOND 10
#define IDLE_TO_BUSIEST_RATIO 10 /* in their numbers of sleeps */
#define SLEEPS_WITHOUT_WAKING 2	 /* one, which the start of a new file may cut in two */
#define LEAST_BUSY_SHARE 0.01	 /* of the run: with less left, nothing is set aside */

/* One thread's time in one place. */
struct stay {
	struct own_calls calls;
	uint32_t thread, kind;

	bool may_be_idle, is_idle, is_counted;
	uint64_t time, sleeps;
};

struct waker_sum {
	uint32_t place, comm;

	uint64_t weight;
};

struct gatherer {
	const struct view *view;
	struct wait_classifier classifier;
	uint8_t *ratings;
	uint32_t *stay_of_stack;
	uint64_t *time_of_thread;
	struct table stays, places, wakers;
};

static void gatherer_deinit(struct gatherer *gatherer)
{
	wait_classifier_deinit(&gatherer->classifier);
	free(gatherer->ratings);
	free(gatherer->stay_of_stack);
	free(gatherer->time_of_thread);
	table_deinit(&gatherer->stays);
	table_deinit(&gatherer->places);
	table_deinit(&gatherer->wakers);
}

static bool add_to_stay(struct gatherer *gatherer, size_t index)
{
	const struct view *view = gatherer->view;
	const struct view_stack *stack = &view->stacks.items[index];
	const struct profile_entry *entry = view_entry(view, stack);
	const struct wait_class class = classify_wait(&gatherer->classifier, stack);
	const struct stay key = { find_own_calls(view, gatherer->ratings, stack->node),
				  entry->thread, class.kind };
	struct stay *stay = table_add(&gatherer->stays, &key, NULL);

	if (!stay)
		return false;
	gatherer->stay_of_stack[index] = table_index(&gatherer->stays, stay);
	stay->may_be_idle = class.may_be_idle;
	stay->time += entry->period;
	gatherer->time_of_thread[entry->thread] += entry->period;
	stay->sleeps += entry->state == STATE_BLOCKED ? entry->samples : 0;
	return true;
}

static bool is_long(const struct gatherer *gatherer, const struct stay *stay)
{
	const double time = (double)stay->time;

	return time >= LEAST_IDLE_SHARE_OF_RUN * (double)gatherer->view->duration &&
	       time >= LEAST_IDLE_SHARE_OF_THREAD * (double)gatherer->time_of_thread[stay->thread];
}

static void find_idle_stays(const struct gatherer *gatherer)
{
	const struct table *stays = &gatherer->stays;
	const double duration = (double)gatherer->view->duration;
	uint64_t most_sleeps = 0, busy_time = 0;

	table_for_each(const struct stay, stay, stays)
		most_sleeps = MAX(most_sleeps, stay->sleeps);

	const double few_sleeps = MIN((double)most_sleeps / IDLE_TO_BUSIEST_RATIO,
				      duration / NS_PER_SECOND * MOST_IDLE_SLEEPS_A_SECOND);

	table_for_each(struct stay, stay, stays) {
		stay->is_idle = stay->may_be_idle && is_long(gatherer, stay) &&
				(double)stay->sleeps <= MAX(few_sleeps, SLEEPS_WITHOUT_WAKING);
		busy_time += stay->is_idle ? 0 : stay->time;
	}
	table_for_each(struct stay, stay, stays)
		stay->is_idle &= duration > 0 && (double)busy_time >= LEAST_BUSY_SHARE * duration;
}

static bool add_to_place(struct gatherer *gatherer, size_t index)
{
	const struct catalog *catalog = gatherer->view->catalog;
	const struct view_stack *stack = &gatherer->view->stacks.items[index];
	const struct profile_entry *entry = view_entry(gatherer->view, stack);
	struct stay *stay = table_at(&gatherer->stays, gatherer->stay_of_stack[index]);
	const struct wait_place key = { stay->calls, catalog_thread(catalog, stay->thread)->comm,
					stay->kind, stay->is_idle };
	struct wait_place *place = table_add(&gatherer->places, &key, NULL);

	if (!place)
		return false;
	place->thread_count += !stay->is_counted;
	stay->is_counted = true;
	place->weight += stack->weight;
	place->samples += entry->samples;
	if (stack->weight > place->heaviest.weight)
		place->heaviest = *stack;
	if (!entry->waker)
		return true;

	const struct waker_sum waker = { table_index(&gatherer->places, place),
					 catalog_thread(catalog, entry->waker)->comm };
	struct waker_sum *sum = table_add(&gatherer->wakers, &waker, NULL);

	if (sum)
		sum->weight += stack->weight;
	return sum;
}

/* It takes its rank among the place's wakers, and each lighter one moves down. */
static void offer_waker(struct wait_place *place, struct named_waker waker)
{
	for (size_t i = 0; i < WAKERS_OF_A_PLACE; i++) {
		const struct named_waker held = place->wakers[i];

		if (waker.weight > held.weight) {
			place->wakers[i] = waker;
			waker = held;
		}
	}
}

static int compare_places(const void *left, const void *right)
{
	const struct wait_place *a = left, *b = right;

	return COMPARE(a->is_idle, b->is_idle) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->heaviest.entry, b->heaviest.entry);
}

static bool list_places(struct waits *waits, const struct gatherer *gatherer)
{
	table_for_each(const struct waker_sum, sum, &gatherer->wakers)
		offer_waker(table_at(&gatherer->places, sum->place),
			    (struct named_waker){ sum->comm, sum->weight });
	table_for_each(const struct wait_place, place, &gatherer->places) {
		if (place->weight && !array_push(&waits->places, *place))
			return false;
		waits->by_kind[place->kind] += place->is_idle ? 0 : place->weight;
		waits->total += place->is_idle ? 0 : place->weight;
	}
	array_sort(&waits->places, compare_places);
	return true;
}

bool waits_gather(struct waits *waits, const struct view *view)
{
	AUTO(gatherer_deinit)
	struct gatherer gatherer = {
		.view = view,
		.ratings = rate_labels(view),
		.stay_of_stack = calloc(view->stacks.count + 1, sizeof(uint32_t)),
		.time_of_thread = calloc(view->catalog->threads.count, sizeof(uint64_t)),
		.stays = TABLE_OF(struct stay, kind),
		.places = TABLE_OF(struct wait_place, is_idle),
		.wakers = TABLE_OF(struct waker_sum, comm),
	};

	if (!gatherer.ratings || !gatherer.stay_of_stack || !gatherer.time_of_thread ||
	    !wait_classifier_init(&gatherer.classifier, view))
		return false;
	for (size_t i = 0; i < view->stacks.count; i++)
		if (!add_to_stay(&gatherer, i))
			return false;
	find_idle_stays(&gatherer);
	for (size_t i = 0; i < view->stacks.count; i++)
		if (!add_to_place(&gatherer, i))
			return false;
	return list_places(waits, &gatherer);
}
