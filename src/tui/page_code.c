/* One function's hottest lines and instructions. Sorted by place, it lists every instruction. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "tui/branch_note.h"
#include "tui/disassembly.h"
#include "tui/hot_spots.h"
#include "tui/screen.h"

#define MAX_QUOTED_LINES 40
#define MAX_SOURCE_SIZE (16 << 20)
#define MAX_LISTED_BYTES (64 << 10)

struct hot_line {
	uint32_t file, line;

	uint64_t self, total;
};

/* The path comes from debug information, and so may name a pipe or a device. */
static FILE *open_source(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > MAX_SOURCE_SIZE)
		return NULL;
	return fopen(path, "re");
}

static const char *quote_line(struct rows *rows, const char *path, uint32_t number)
{
	AUTO_FCLOSE FILE *source = number ? open_source(path) : NULL;
	AUTO_FREE char *line = NULL;
	size_t size;

	for (uint32_t i = 0; source && getline(&line, &size, source) >= 0;) {
		if (++i < number)
			continue;
		line[strcspn(line, "\r\n")] = '\0';
		for (char *tab = strchr(line, '\t'); tab; tab = strchr(tab, '\t'))
			*tab = ' ';
		return rows_print(rows, "%s", line + strspn(line, " "));
	}
	return "";
}

static int compare_hot_lines(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;

	return COMPARE(b->total, a->total);
}

static void add_line(struct rows *rows, const char *path, const struct hot_line *line,
		     bool is_quoted)
{
	const char *place = rows_print(rows, "%s:%u", text_file_name(path), line->line);

	rows_add(rows, (struct row){ .key = hash_bytes(place, strlen(place)),
				     .self = line->self,
				     .total = line->total,
				     .place = place,
				     .name = is_quoted ? quote_line(rows, path, line->line) : "" });
}

static void add_lines(struct screen *screen, const struct hot_spots *spots)
{
	const struct catalog *catalog = screen->feed->view->catalog;
	AUTO(table_deinit) struct table lines = TABLE_OF(struct hot_line, line);
	struct rows *rows = &screen->rows;
	const size_t first = rows->list.count;

	array_for_each(spot, &spots->list) {
		const struct hot_line key = { spot->line.file, spot->line.line };
		struct hot_line *line = key.file ? table_add(&lines, &key, NULL) : NULL;

		rows->out_of_memory |= key.file && !line;
		if (line) {
			line->self += spot->self;
			line->total += spot->total;
		}
	}
	if (!lines.count) {
		rows_add_heading(rows, "  none: it has no debug information");
		return;
	}
	/* This ends the table's use for look-ups. */
	qsort(lines.entries, lines.count, lines.entry_size, compare_hot_lines);
	table_for_each(struct hot_line, line, &lines)
		add_line(rows, catalog_string(catalog, line->file), line,
			 table_index(&lines, line) < MAX_QUOTED_LINES);
	rows_sort(rows, first, screen_order(screen));
}

/* The spots of one compiled function. An inlined one may lie in many. */
struct stretch {
	const struct catalog *catalog;
	const struct branch_findings *branches;
	const struct hot_spot *next, *end;
	struct image *image; /* may be NULL */
	uint32_t module;
	uint64_t start; /* 0 if unknown */
};

static const struct location *next_location(const struct stretch *stretch)
{
	return catalog_location(stretch->catalog, stretch->next->location);
}

static uint64_t function_start(const struct catalog *catalog, const struct hot_spot *spot)
{
	return catalog_naming(catalog, spot->location)->function_start;
}

/* Adds a row that takes the weight of the spots below `until`. */
static void add_instruction(struct screen *screen, struct stretch *stretch, uint64_t address,
			    uint64_t until, const char *text)
{
	const uint64_t identity[] = { address, stretch->module };
	struct row row = { .key = hash_bytes(identity, sizeof(identity)) };
	char note[BRANCH_NOTE_SIZE];

	for (; stretch->next < stretch->end && next_location(stretch)->address < until;
	     stretch->next++) {
		row.self += stretch->next->self;
		row.total += stretch->next->total;
	}
	branch_note_write(stretch->branches, stretch->module, address, note);
	if (!row.total && !*note && screen_order(screen) != ORDER_PLACE)
		return;
	row.place = rows_print(&screen->rows, "%" PRIx64, address);
	row.name = rows_print(&screen->rows, "%s%s%s", text, *note ? "  " : "", note);
	row.style = row.total || *note ? STYLE_PLAIN : STYLE_FAINT;
	rows_add(&screen->rows, row);
}

/* A call's location lies inside it, so only decoding from the function's start can find it. */
static void sweep(struct screen *screen, struct stretch *stretch)
{
	const struct image_symbol *symbol = symbol_around(stretch->image, stretch->start);
	const uint64_t end = symbol ? symbol->end : stretch->start;
	struct instruction_text instruction;

	for (uint64_t address = stretch->start; (stretch->next < stretch->end || address < end) &&
						address - stretch->start < MAX_LISTED_BYTES &&
						disassemble(stretch->image, address, &instruction);
	     address += instruction.length) {
		const uint64_t until = address + instruction.length;

		/* Data among the code has led it astray, if a sampled instruction starts inside. */
		if (stretch->next < stretch->end &&
		    next_location(stretch)->precision == AT_INSTRUCTION &&
		    next_location(stretch)->address > address &&
		    next_location(stretch)->address < until)
			return;
		add_instruction(screen, stretch, address, until, instruction.text);
	}
}

static void add_stretch(struct screen *screen, struct stretch *stretch)
{
	if (stretch->image && stretch->start && stretch->start <= next_location(stretch)->address)
		sweep(screen, stretch);
	while (stretch->next < stretch->end) {
		const struct location *location = next_location(stretch);
		struct instruction_text instruction;
		const char *text =
			location->precision == AT_CALL ? "(in a call)" : "(not available)";

		if (stretch->image && location->precision == AT_INSTRUCTION &&
		    disassemble(stretch->image, location->address, &instruction))
			text = instruction.text;
		add_instruction(screen, stretch, location->address, location->address + 1, text);
		if (location->address == UINT64_MAX)
			return;
	}
}

static void add_instructions(struct screen *screen, const struct hot_spots *spots,
			     const struct branch_findings *branches)
{
	const struct catalog *catalog = screen->feed->view->catalog;
	struct image_store *images = session_images(screen->feed->history.session);
	const size_t first = screen->rows.list.count;

	for (size_t i = 0; i < spots->list.count;) {
		const struct hot_spot *spot = &spots->list.items[i];
		struct stretch stretch = {
			.catalog = catalog,
			.branches = branches,
			.next = spot,
			.module = catalog_location(catalog, spot->location)->module,
			.start = function_start(catalog, spot),
		};

		for (; i < spots->list.count && function_start(catalog, spot) == stretch.start &&
		       catalog_location(catalog, spot->location)->module == stretch.module;
		     i++)
			spot++;
		stretch.end = spot;
		if (catalog_module(catalog, stretch.module)->kind == MODULE_ELF)
			stretch.image = image_store_find(images, catalog, stretch.module);
		add_stretch(screen, &stretch);
	}
	if (screen_order(screen) != ORDER_PLACE)
		rows_sort(&screen->rows, first, screen_order(screen));
}

static int build(struct screen *screen, struct error *err)
{
	const struct feed *feed = screen->feed;
	const uint32_t subject = screen_subject(screen);
	const struct label *label = view_label(feed->view, subject);
	AUTO(hot_spots_deinit) struct hot_spots spots = { 0 };
	AUTO(branch_findings_deinit) struct branch_findings branches = { 0 };
	struct rows *rows = &screen->rows;

	if (!label_is_function(label))
		return 0;

	const int result = hot_spots_find(&spots, feed->view, subject,
					  feed->options.view.filter.frames == FRAMES_USER, err);

	if (result < 0)
		return result;
	/* If the filter cannot apply to the branches, the page goes without them. */
	if (feed->view->catalog->branches.count &&
	    branch_findings_gather(&branches, feed->view, &feed->options.view.filter, err) &&
	    !err->is_usage)
		return err->code;
	rows_add_heading(rows, rows_print(rows, "Lines of %s", label->name));
	add_lines(screen, &spots);
	rows_add_heading(rows, "Instructions");
	add_instructions(screen, &spots, &branches);
	return 0;
}

static bool press(struct screen *screen, struct key key)
{
	if (key.code != PRESS_BACKSPACE && key.code != PRESS_LEFT)
		return false;
	screen_go_to(screen, screen->previous_page);
	return true;
}

const struct page code_page = {
	.title = "Code",
	.self_heading = "Self",
	.place_heading = "Place",
	.name_heading = "Code",
	.orders = { ORDER_TOTAL, ORDER_PLACE, ORDER_SELF },
	.build = build,
	.press = press,
};
