/* The processes, each with its threads below it. A row's id is a thread of the catalog. */
#include "analysis/rankings.h"
#include "base/hash.h"
#include "tui/screen.h"

struct process_row {
	uint32_t host, pid, name;

	uint32_t thread_count;
	struct row row;
};

struct listing {
	const struct catalog *catalog;
	struct table processes;
	enum row_order order;
};

static void listing_deinit(struct listing *listing)
{
	table_deinit(&listing->processes);
}

static struct process_row process_key(const struct thread *thread)
{
	return (struct process_row){ thread->host, thread->pid, thread_process_name(thread) };
}

static const struct process_row *process_of(const struct listing *listing, uint32_t thread)
{
	const struct process_row key = process_key(catalog_thread(listing->catalog, thread));

	return table_find(&listing->processes, &key);
}

static struct row task_row(struct rows *rows, const char *name, uint32_t number, uint32_t depth)
{
	const uint64_t identity[] = { hash_bytes(name, strlen(name)), number, depth };

	return (struct row){
		.key = hash_bytes(identity, sizeof(identity)),
		.name = *name ? name : "[unknown]",
		.place = number ? rows_print(rows, "%u", number) : "",
		.depth = depth,
		.kind = ROW_LEAF,
	};
}

static void add_processes(struct rows *rows, struct listing *listing, const struct ranking *threads)
{
	const struct catalog *catalog = listing->catalog;
	const bool names_hosts = catalog_has_many_hosts(catalog);

	array_for_each(rank, &threads->ranks) {
		const struct process_row key = process_key(catalog_thread(catalog, rank->id));
		struct process_row *process = table_add(&listing->processes, &key, NULL);
		const char *name = catalog_string(catalog, key.name);

		if (!process) {
			rows->out_of_memory = true;
			return;
		}
		if (!process->thread_count++) {
			if (names_hosts)
				name = rows_print(rows, "%s on %s", name,
						  catalog_string(catalog, key.host));
			process->row = task_row(rows, name, key.pid, 0);
			process->row.id = rank->id;
			process->row.style = STYLE_STRONG;
		}
		process->row.self += rank->self;
		process->row.total += rank->total;
	}
}

static void add_thread(struct rows *rows, const struct catalog *catalog, const struct rank *rank)
{
	const struct thread *thread = catalog_thread(catalog, rank->id);
	struct row row = task_row(rows, catalog_string(catalog, thread->comm), thread->tid, 1);

	row.id = rank->id;
	row.self = rank->self;
	row.total = rank->total;
	rows_add(rows, row);
}

static int compare_tasks(const void *left, const void *right, void *context)
{
	const struct listing *listing = context;
	const struct row *a = left, *b = right;
	const struct process_row *first = process_of(listing, a->id);
	const struct process_row *second = process_of(listing, b->id);

	if (first != second)
		return row_compare(&first->row, &second->row, listing->order);
	return a->depth != b->depth ? COMPARE(a->depth, b->depth)
				    : row_compare(a, b, listing->order);
}

static int build(struct screen *screen, struct error *err)
{
	const struct view *view = screen->feed->view;
	struct rows *rows = &screen->rows;
	AUTO(ranking_deinit) struct ranking threads = { 0 };
	AUTO(listing_deinit)
	struct listing listing = { view->catalog, TABLE_OF(struct process_row, name),
				   screen_order(screen) };
	const int result = rank_threads(view, &threads, err);

	if (result < 0)
		return result;
	add_processes(rows, &listing, &threads);
	if (rows->out_of_memory)
		return error_no_memory(err);
	table_for_each(struct process_row, process, &listing.processes) {
		if (process->thread_count > 1)
			process->row.kind = screen->hides_threads ? ROW_CLOSED : ROW_OPEN;
		rows_add(rows, process->row);
	}
	array_for_each(rank, &threads.ranks)
		if (process_of(&listing, rank->id)->row.kind == ROW_OPEN)
			add_thread(rows, view->catalog, rank);
	if (rows->list.count)
		qsort_r(rows->list.items, rows->list.count, sizeof(struct row), compare_tasks,
			&listing);
	rows->hides_self = view->profile->run->mode != MODE_WALL;
	return 0;
}

static bool press(struct screen *screen, struct key key)
{
	const struct row *row = screen_selection(screen);

	if (!row || (key.code != PRESS_ENTER && key.code != 'f'))
		return false;
	(row->depth ? focus_on_thread : focus_on_process)(&screen->focus,
							  screen->feed->view->catalog, row->id);
	screen_mark_stale(screen, STALE_VIEW);
	screen_go_to(screen, PAGE_FUNCTIONS);
	return true;
}

const struct page threads_page = {
	.title = "Threads",
	.self_heading = "On CPU",
	.place_heading = "PID/TID",
	.name_heading = "Name",
	.orders = { ORDER_TOTAL, ORDER_NAME, ORDER_PLACE },
	.build = build,
	.press = press,
};
