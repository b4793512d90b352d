#include "output/flame.h"

#include "base/scope.h"

#define KERNEL_HUE 8

void flame_caption(const struct flame *flame, struct caption *caption)
{
	const struct view *view = flame->view;

	if (flame->diff) {
		snprintf(caption->lines[0], HEADLINE_SIZE, "%s: red has grown, and blue has shrunk",
			 flame->diff->is_absolute
				 ? "Absolute difference, in percent of the whole before"
				 : "Difference in share");
		diff_describe_side(flame->diff, BEFORE, caption->lines[1]);
		diff_describe_side(flame->diff, AFTER, caption->lines[2]);
		return;
	}
	view_headline(view, caption->lines[0]);
	run_summarize(view->profile->run, &view->tally, caption->lines[1], HEADLINE_SIZE);
	if (view->stacks.count)
		view_describe_states(view, caption->lines[2]);
	else
		snprintf(caption->lines[2], HEADLINE_SIZE, "No samples: %s.",
			 explain_emptiness(view));
}

static int compare_libraries(const void *left, const void *right)
{
	const struct library_hue *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : strcmp(a->library, b->library);
}

static bool list_libraries(struct palette *palette, const struct view *view, struct table *seen)
{
	table_for_each(const struct label, label, &view->labels) {
		if (!label_is_function(label) || !label->total)
			continue;

		struct library_hue *library = table_add(seen, &label->library, NULL);

		if (!library)
			return false;
		library->weight += label->total;
		library->hue = label->kind == LABEL_KERNEL ? KERNEL_HUE : library->hue;
	}
	table_for_each(const struct library_hue, library, seen)
		if (!array_push(&palette->libraries, *library))
			return false;
	array_sort(&palette->libraries, compare_libraries);
	return true;
}

bool palette_init(struct palette *palette, const struct view *view)
{
	static const int hues[] = { 36, 205, 110, 262, 56, 172, 325, 230, 82, 295, 145, 190 };
	AUTO(table_deinit) struct table seen = TABLE_OF(struct library_hue, library);
	size_t next_hue = 0;

	if (!list_libraries(palette, view, &seen) ||
	    !array_extend(&palette->by_label, view->labels.count))
		return false;
	/* From here on, the table gives each library's index in place of its weight. */
	array_for_each(library, &palette->libraries) {
		struct library_hue *entry = table_find(&seen, &library->library);

		entry->weight = library - palette->libraries.items;
		if (!library->hue)
			library->hue = hues[next_hue++ % COUNT_OF(hues)];
	}
	for (uint32_t id = 0; id < view->labels.count; id++) {
		const struct library_hue *entry = table_find(&seen, &view_label(view, id)->library);

		palette->by_label.items[id] = entry ? entry->weight : 0;
	}
	return true;
}

void palette_deinit(struct palette *palette)
{
	array_deinit(&palette->libraries);
	array_deinit(&palette->by_label);
}
