#include "runtime/runtimes.h"

#include <string.h>

#include "base/text.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/luajit/luajit.h"
#include "runtime/python/python.h"
#include "runtime/v8/v8.h"

static const struct runtime *const runtimes[] = { &go_runtime, &python_runtime, &hotspot_runtime,
						  &v8_runtime, &dotnet_runtime };

_Static_assert(COUNT_OF(runtimes) <= MAX_RUNTIMES, "BPF has a place for each");

static struct address_range add_rows(struct image *image, struct rule_rows *rows)
{
	struct address_range covered = { 0 };

	for (size_t i = 0; i < COUNT_OF(runtimes) && !covered.end; i++)
		if (runtimes[i]->add_rows)
			covered = runtimes[i]->add_rows(image, rows);
	return covered;
}

static bool keeps_frame_pointer(const char *symbol)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->keeps_frame_pointer && runtimes[i]->keeps_frame_pointer(symbol))
			return true;
	return false;
}

const struct rule_advisor runtime_advisor = { add_rows, keeps_frame_pointer,
					      luajit_find_trace_style, luajit_mend_rows };

uint32_t runtime_row(const struct runtime *runtime)
{
	uint32_t row = 0;

	while (row + 1 < COUNT_OF(runtimes) && runtimes[row] != runtime)
		row++;
	return row;
}

const struct runtime *runtime_in(const struct binary *binary)
{
	if (!binary->image || !image_is_x86_64(binary->image))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->is_in && runtimes[i]->is_in(binary))
			return runtimes[i];
	return NULL;
}

enum jit_frames runtime_jit_frames(const struct binary *binary)
{
	enum jit_frames frames = JIT_FRAMES_UNKNOWN;

	for (size_t i = 0; i < COUNT_OF(runtimes) && !frames; i++)
		if (runtimes[i]->jit_frames)
			frames = runtimes[i]->jit_frames(text_file_name(binary->path));
	return frames;
}

const struct runtime *runtime_launched_by(const struct binary *binary)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->is_launcher && runtimes[i]->is_launcher(binary))
			return runtimes[i];
	return NULL;
}

const struct runtime *runtime_of_command(const char *file_name)
{
	const size_t length = strcspn(file_name, "0123456789");

	for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
		const char *command = runtimes[i]->command;

		if (command && strlen(command) == length && text_starts_with(file_name, command))
			return runtimes[i];
	}
	return NULL;
}

const char *runtime_explain_thread(const char *library, const char *function)
{
	const char *purpose = NULL;

	for (size_t i = 0; i < COUNT_OF(runtimes) && !purpose; i++)
		if (runtimes[i]->explain_thread)
			purpose = runtimes[i]->explain_thread(library, function);
	return purpose;
}

bool runtime_waits_for_lock(struct lock_wait *wait)
{
	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (runtimes[i]->waits_for_lock && runtimes[i]->waits_for_lock(wait))
			return true;
	return false;
}

const struct runtime *runtime_of_module(const struct catalog *catalog, uint32_t module)
{
	if (catalog_module(catalog, module)->kind != MODULE_SCRIPT)
		return NULL;

	const char *path = catalog_string(catalog, catalog_module(catalog, module)->path);

	for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
		const char *language = runtimes[i]->language;

		if (language && strlen(path) == strlen(language) + 2 &&
		    strncmp(path + 1, language, strlen(language)) == 0)
			return runtimes[i];
	}
	return NULL;
}

static bool generates_code_in(const struct runtime *runtime, const struct catalog *catalog)
{
	for (uint32_t module = 1; runtime->jit_frames && module < catalog->modules.count; module++)
		if (runtime->jit_frames(catalog_module_name(catalog, module)))
			return true;
	return false;
}

struct jit_remedies runtime_jit_remedies(const struct catalog *catalog)
{
	const struct jit_remedies none = { 0 };
	struct jit_remedies remedies = none;
	size_t found = 0;

	for (size_t i = 0; i < COUNT_OF(runtimes); i++)
		if (generates_code_in(runtimes[i], catalog))
			remedies = found++ ? none : runtimes[i]->remedies;
	return remedies;
}
