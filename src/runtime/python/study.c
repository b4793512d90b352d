#include "runtime/python/study.h"

#include <string.h>

#include "runtime/python/linking.h"
#include "runtime/python/releases.h"
#include "unwind/x86/instruction.h"

#define EVALUATOR "_PyEval_EvalFrameDefault"
#define OFFSET_COUNT (sizeof(struct python_offsets) / sizeof(uint16_t))

/* The start of _Py_DebugOffsets, with which _PyRuntime begins from 3.13 on. */
struct debug_header {
	char cookie[8];
	uint64_t version, is_free_threaded;
};

bool python_is_in(const struct binary *binary)
{
	uint64_t address;

	return image_find_export(binary->image, EVALUATOR, &address);
}

/* Before 3.11 only the functions that each release added tell. 0 for one before 3.8. */
static unsigned find_minor_version(struct image *image)
{
	static const char *const newcomers[] = {
		[8] = "PyCode_NewWithPosOnlyArgs", [9] = "PyFrame_GetCode", [10] = "PyIter_Send"
	};
	uint64_t address;
	uint32_t version;

	if (image_find_export(image, "Py_Version", &address) &&
	    image_read(image, address, &version, sizeof(version)) == sizeof(version))
		return version >> 16 & 0xff;
	for (unsigned minor = 10; minor >= 8; minor--)
		if (image_find_export(image, newcomers[minor], &address))
			return minor;
	return 0;
}

/* False if one is out of range, as in a pre-release whose table has another order. */
static bool take_published_offsets(struct image *image, const struct python_release *release,
				   struct python_layout *layout)
{
	uint16_t offsets[OFFSET_COUNT], places[OFFSET_COUNT];

	memcpy(offsets, &layout->at, sizeof(offsets));
	memcpy(places, &release->published, sizeof(places));
	for (size_t i = 0; i < OFFSET_COUNT; i++) {
		uint64_t offset = offsets[i];

		if (places[i] && (image_read(image, layout->runtime + places[i], &offset,
					     sizeof(offset)) != sizeof(offset) ||
				  offset > UINT16_MAX))
			return false;
		offsets[i] = offset;
	}
	memcpy(&layout->at, offsets, sizeof(offsets));
	return true;
}

static bool find_layout(struct image *image, unsigned minor, struct python_layout *layout)
{
	struct debug_header header = { 0 };
	uint64_t runtime, code_type;

	if (!image_find_export(image, "_PyRuntime", &runtime) ||
	    !image_find_export(image, "PyCode_Type", &code_type))
		return false;
	if (minor >= 13 && (image_read(image, runtime, &header, sizeof(header)) != sizeof(header) ||
			    memcmp(header.cookie, "xdebugpy", sizeof(header.cookie)) != 0))
		return false;
	for (const struct python_release *release = python_releases; release->layout.minor;
	     release++) {
		if (release->layout.minor != minor ||
		    release->is_free_threaded != !!header.is_free_threaded)
			continue;
		*layout = release->layout;
		layout->runtime = runtime;
		layout->code_type = code_type;
		layout->frames = minor <= 10   ? PYTHON_FRAME_OBJECTS
				 : minor == 11 ? PYTHON_ENTRY_FLAGS
					       : PYTHON_ENTRY_FRAMES;
		return take_published_offsets(image, release, layout);
	}
	return false;
}

/* Stripping leaves it no name. But only a function's own part is reached by a conditional jump. */
static struct address_range find_cold_part(struct code *code, struct address_range function)
{
	struct instruction jump;

	for (uint64_t at = function.start;
	     at < function.end && instruction_decode(code->binary->image, at, &jump);
	     at = jump.next)
		if (jump.decoded.meta.category == ZYDIS_CATEGORY_COND_BR &&
		    (jump.target < function.start || jump.target >= function.end))
			return code_function(code, jump.target);
	return (struct address_range){ 0 };
}

int python_study(struct runtime_host *host, uint32_t tid, struct error *err)
{
	const struct binary *binary = host->code->binary;
	const unsigned minor = find_minor_version(binary->image);
	struct runtime_setup *setup = &host->setup;
	struct python_layout layout;

	(void)tid;
	if (image_find_function(binary->image, EVALUATOR, &setup->evaluator[0]) == FUNCTION_PLAIN)
		setup->evaluator[1] = find_cold_part(host->code, setup->evaluator[0]);
	if (!minor)
		return error_set(err, -EOPNOTSUPP,
				 "%s is a Python before 3.8, so its functions show as [gap]",
				 binary->path);
	if (!find_layout(binary->image, minor, &layout))
		return error_set(
			err, -EOPNOTSUPP,
			"%s is a build of Python 3.%u that this lbrstack does not know, so its functions show as [gap]",
			binary->path, minor);
	if (layout.at.cframe_previous) {
		const struct address_range blank = python_find_blank_cframe(
			binary->image, setup->evaluator[0].start, &layout.at);

		layout.blank_start = blank.start;
		layout.blank_end = blank.end;
	}
	memcpy(setup->layout, &layout, sizeof(layout));
	setup->has_layout = true;
	return 0;
}
