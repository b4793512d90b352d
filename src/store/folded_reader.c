#include "store/folded_reader.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/hash.h"
#include "base/text.h"
#include "store/folded_roots.h"
#include "store/recording_schema.h"

#define LINES_PER_READ 4096
#define MAX_LINE_SIZE ((size_t)16 * 1024 * 1024)
#define HEAD_SIZE ((size_t)64 * 1024)
#define KERNEL_SUFFIX "_[k]"
#define UTF8_BOM "\xef\xbb\xbf"
#define BLANKS " \t"

/* Keeps the modules of folded frames, whose addresses are made up, apart from real ones. */
#define FOLDED_VARIANT UINT64_C(0x646c6f66)

void folded_reader_deinit(struct folded_reader *reader)
{
	array_deinit(&reader->line);
}

static int reject_line(const struct folded_reader *reader, const char *problem, struct error *err)
{
	if (reader->stack_count)
		return error_set(err, -EBADMSG,
				 "%s, line %" PRIu64
				 ": %s; each line must be `comm;root;leaf COUNT`",
				 reader->input->name, reader->line_number, problem);
	return error_set(err, -EBADMSG,
			 "%s is not a recording, a perf.data file or folded text (line %" PRIu64
			 ": %s); make one with `lbrstack record`",
			 reader->input->name, reader->line_number, problem);
}

static bool append(struct folded_reader *reader, const void *bytes, size_t size)
{
	if (!array_reserve(&reader->line, size + 1))
		return false;
	memcpy(reader->line.items + reader->line.count, bytes, size);
	reader->line.count += size;
	reader->line.items[reader->line.count] = '\0';
	return true;
}

static void skip_line_end(struct input *input)
{
	const struct cursor ahead = input_peek(input, 2);

	input_skip(input, ahead.left >= 2 && memcmp(ahead.at, "\r\n", 2) == 0 ? 2 : 1);
}

/* Returns 1 with the next line in `reader->line`, 0 at the end, or a negative errno. */
static int read_line(struct folded_reader *reader, struct error *err)
{
	reader->line.count = 0;
	reader->line_number++;
	for (;;) {
		const struct cursor ahead = input_peek(reader->input, 1);
		size_t size = 0;

		if (!ahead.left)
			return input_check(reader->input, err) ? err->code : reader->line.count > 0;
		while (size < ahead.left && ahead.at[size] && ahead.at[size] != '\n' &&
		       ahead.at[size] != '\r')
			size++;
		if (size < ahead.left && !ahead.at[size])
			return reject_line(reader, "it holds a NUL byte", err);
		if (reader->line.count + size > MAX_LINE_SIZE)
			return reject_line(reader, "it is longer than 16 MB", err);
		if (!append(reader, ahead.at, size))
			return error_no_memory(err);
		input_skip(reader->input, size);
		if (size < ahead.left) {
			skip_line_end(reader->input);
			return 1;
		}
	}
}

static void trim_end(char *text)
{
	for (size_t size = strlen(text); size && strchr(BLANKS, text[size - 1]); size--)
		text[size - 1] = '\0';
}

/* Cuts the weight off the line. Returns what is wrong with it, or NULL. */
static const char *take_weight(char *line, uint64_t *weight)
{
	char *digits = line + strlen(line), *end;

	while (digits > line && !strchr(BLANKS, digits[-1]))
		digits--;
	if (!isdigit((unsigned char)*digits))
		return "it does not end in a count";
	*weight = strtoull(digits, &end, 10);
	/* "12.0" is a whole number, but "12.000" may be twelve thousand. */
	if (*end && strcmp(end, ".0") != 0 && strcmp(end, ".00") != 0)
		return "its count is not a plain whole number";
	if (*weight > INT64_MAX)
		return "its count is too large";
	*digits = '\0';
	trim_end(line);
	return NULL;
}

/* Undoes the \xNN with which our own folded text keeps a name on its line. */
static const char *unescape(char *name)
{
	char *to = strchr(name, '\\');

	for (const char *from = to; from && (*to = *from); from++, to++) {
		if (from[0] != '\\' || from[1] != 'x' || !isxdigit((unsigned char)from[2]) ||
		    !isxdigit((unsigned char)from[3]))
			continue;

		const int byte = (int)strtol((const char[]){ from[2], from[3], '\0' }, NULL, 16);

		if (byte && (byte == ';' || byte < ' ' || byte > '~')) {
			*to = (char)byte;
			from += 3;
		}
	}
	return name;
}

static uint32_t add_location(struct catalog *catalog, const char *name, bool is_kernel)
{
	const uint32_t module = catalog_add_module(
		catalog,
		&(struct module){ .path = is_kernel ? catalog_add_string(catalog, "[kernel]") : 0,
				  .kind = is_kernel ? MODULE_KERNEL : MODULE_UNKNOWN,
				  .variant = FOLDED_VARIANT });
	const uint32_t location = catalog_add_location(
		catalog, &(struct location){ .address = hash_bytes(name, strlen(name)),
					     .module = module,
					     .precision = IN_FUNCTION });

	if (!location || catalog_naming(catalog, location))
		return location;

	const uint32_t text = catalog_add_string(catalog, name);
	const struct source_line line = { .function = catalog_add_function(
						  catalog,
						  &(struct function){ text, text, text, module }) };

	/* At the best quality, so that nobody tries to improve on it. */
	catalog_name_location(catalog,
			      &(struct naming){ .location = location,
						.quality = NAMED_BY_DEBUG_INFO,
						.line_count = 1 },
			      &line);
	return location;
}

static uint32_t add_frame(struct catalog *catalog, uint32_t caller, char *name)
{
	const bool is_kernel = text_ends_with(name, KERNEL_SUFFIX);

	if (strcmp(name, "[truncated]") == 0)
		return catalog_add_mark(catalog, caller, SOURCE_TRUNCATED, REASON_NONE);
	if (strcmp(name, "[gap]") == 0)
		return catalog_add_mark(catalog, caller, SOURCE_GAP, REASON_NONE);
	if (is_kernel)
		name[strlen(name) - strlen(KERNEL_SUFFIX)] = '\0';
	return catalog_add_frame(catalog, caller, add_location(catalog, unescape(name), is_kernel),
				 is_kernel ? SOURCE_KERNEL : SOURCE_IP);
}

static bool starts_with_comm(const struct folded_reader *reader, const char *line)
{
	const size_t size = strcspn(line, ";"), suffix = strlen(KERNEL_SUFFIX);

	return !reader->lacks_comms && !text_starts_with(line, "[truncated]") &&
	       (size < suffix || memcmp(line + size - suffix, KERNEL_SUFFIX, suffix) != 0);
}

static int take_stack(struct folded_reader *reader, char *line, uint64_t weight,
		      const struct sample_sink *sink, struct error *err)
{
	struct catalog *catalog = reader->catalog;
	const uint32_t comm = starts_with_comm(reader, line)
				      ? catalog_add_string(catalog, unescape(strsep(&line, ";")))
				      : 0;
	struct sample sample = { .period = weight, .repeats = weight - 1, .cpu = CPU_UNKNOWN };

	sample.thread =
		catalog_add_thread(catalog, &(struct thread){ .comm = comm, .process_comm = comm });
	sample.event_type = catalog_add_event_type(
		catalog, &(struct event_type){ catalog_add_string(catalog, "samples"), UNIT_HITS });
	for (char *name; (name = strsep(&line, ";"));) {
		if (catalog_frame(catalog, sample.stack)->depth == RECORDING_MAX_DEPTH)
			return reject_line(reader, "it has more than 65535 frames", err);
		if (*name)
			sample.stack = add_frame(catalog, sample.stack, name);
	}
	return catalog->out_of_memory ? error_no_memory(err)
				      : sink->take(sink->context, &sample, err);
}

static bool ends_in_number(const char *stack)
{
	const char *start = stack + strlen(stack);

	while (start > stack && strchr("0123456789.", start[-1]))
		start--;
	return start > stack && isdigit((unsigned char)*start) && strchr(BLANKS, start[-1]);
}

static int take_line(struct folded_reader *reader, const struct sample_sink *sink,
		     struct error *err)
{
	char *line = reader->line.items;
	uint64_t weight;

	/* On any line, since files get concatenated. */
	if (text_starts_with(line, UTF8_BOM))
		line += strlen(UTF8_BOM);
	line += strspn(line, BLANKS);
	trim_end(line);
	if (!*line || (*line == '#' && !strchr(line, ';')))
		return 0;

	const char *problem = take_weight(line, &weight);

	if (problem)
		return reject_line(reader, problem, err);
	reader->stack_count += *line != '\0';
	reader->empty_count += *line == '\0';
	reader->paired_count += ends_in_number(line);
	reader->has_frames |= strchr(line, ';') != NULL;
	return weight ? take_stack(reader, line, weight, sink, err) : 0;
}

/* A name may end in a number, and a stack may be empty. Only all lines together show a mistake. */
static int check_whole(struct folded_reader *reader, struct error *err)
{
	if (reader->has_frames && reader->paired_count == reader->stack_count)
		return error_set(
			err, -EBADMSG,
			"%s has two counts on each line, as a diff has; keep one of them, or end each stack with `;` if the first is part of a name",
			reader->input->name);
	if (reader->empty_count && !reader->stack_count)
		return error_set(
			err, -EBADMSG,
			"%s has counts but no stacks; each line must be `comm;root;leaf COUNT`",
			reader->input->name);
	return 0;
}

int folded_reader_read(struct folded_reader *reader, const struct sample_sink *sink,
		       struct error *err)
{
	if (!reader->line_number) {
		const struct cursor head = input_peek(reader->input, HEAD_SIZE);

		reader->lacks_comms =
			folded_lacks_comms((const char *)head.at, MIN(head.left, HEAD_SIZE));
	}
	for (int i = 0; i < LINES_PER_READ; i++) {
		const int status = read_line(reader, err);

		if (status <= 0)
			return status ?: check_whole(reader, err);
		if (take_line(reader, sink, err))
			return err->code;
	}
	return 1;
}
