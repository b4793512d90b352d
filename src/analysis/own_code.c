#include "analysis/own_code.h"

#include "base/text.h"

enum rating {
	RATED_NO_FUNCTION,
	RATED_KERNEL,
	RATED_PLUMBING, /* the C library, or a language's own */
	RATED_VAGUE,	/* any other system library; or the program's, but says little */
	RATED_OWN,
	RATED_SCRIPT, /* the interpreter is a program too, but not the author's */
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(text, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_plumbing(const struct label *label)
{
	static const char *const libraries[] = { "libc.so", "libc-",	 "libpthread",
						 "ld-",	    "libstdc++", "libc++",
						 "libgcc",  "[vdso]",	 NULL };
	static const char *const functions[] = { "__",	     "_start",	 "std::",     "core::",
						 "runtime.", "syscall.", "internal/", "sync.",
						 "os.",	     NULL };

	return starts_with_any(label->library, libraries) ||
	       starts_with_any(label->name, functions);
}

static bool is_system_library(const char *path)
{
	return (text_starts_with(path, "/lib") || text_starts_with(path, "/usr/lib")) &&
	       strstr(text_file_name(path), ".so");
}

static enum rating rate_label(const struct catalog *catalog, const struct label *label)
{
	const struct function *function = catalog_function(catalog, label->function);
	const char *path = catalog_string(catalog, catalog_module(catalog, function->module)->path);

	if (label->kind != LABEL_USER)
		return label->kind == LABEL_KERNEL ? RATED_KERNEL : RATED_NO_FUNCTION;
	if (label->language)
		return RATED_SCRIPT;
	if (is_plumbing(label))
		return RATED_PLUMBING;
	if (!label->function || strstr(label->name, "+0x") || is_system_library(path) ||
	    strcmp(catalog_string(catalog, function->name), "main") == 0)
		return RATED_VAGUE;
	return RATED_OWN;
}

uint8_t *rate_labels(const struct view *view)
{
	uint8_t *ratings = malloc(view->labels.count);

	for (uint32_t id = 0; ratings && id < view->labels.count; id++)
		ratings[id] = rate_label(view->catalog, view_label(view, id));
	return ratings;
}

struct own_calls find_own_calls(const struct view *view, const uint8_t *ratings, uint32_t node)
{
	struct own_calls calls = { 0 };
	uint8_t best = RATED_KERNEL;
	size_t count = 0;

	for (; node; node = view_node(view, node)->parent) {
		const uint32_t label = view_node(view, node)->label;

		if (ratings[label] > best) {
			best = ratings[label];
			calls = (struct own_calls){ 0 };
			count = 0;
		}
		if (ratings[label] == best && count < OWN_CALLS &&
		    (!count || calls.labels[count - 1] != label))
			calls.labels[count++] = label;
	}
	return calls;
}
