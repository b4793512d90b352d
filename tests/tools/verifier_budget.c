/*
 * Usage: verifier_budget OBJECT...
 * Loads every BPF program with every feature on, and prints for each how much of the verifier's
 * limits it uses: instructions, bytes of stack, and nested calls.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <bpf/libbpf.h>

#include "bpf/abi.h"

#define MAX_FUNCTIONS 256
#define LOG_STATISTICS 4
#define LOG_SIZE 65536
#define STACK_GRANULE 32

/* A program's functions, in the order of their code, which is the verifier's too. */
struct call_graph {
	const struct bpf_insn *code;
	size_t length, count;
	size_t starts[MAX_FUNCTIONS + 1];
	long stacks[MAX_FUNCTIONS];
};

struct usage {
	long stack, calls;
};

/* Where an instruction calls, or the callback whose address it takes. Else 0. */
static size_t callee_at(const struct call_graph *graph, size_t index)
{
	const struct bpf_insn *insn = &graph->code[index];
	const bool is_call = insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == BPF_PSEUDO_CALL;
	const bool is_callback =
		insn->code == (BPF_LD | BPF_IMM | BPF_DW) && insn->src_reg == BPF_PSEUDO_FUNC;

	return is_call || is_callback ? index + insn->imm + 1 : 0;
}

static bool is_called(const struct call_graph *graph, size_t start)
{
	for (size_t i = 0; i < graph->length; i++)
		if (callee_at(graph, i) == start)
			return true;
	return false;
}

static struct usage deepest(const struct call_graph *graph, size_t start)
{
	struct usage most = { 0 };
	size_t function = 0;

	while (graph->starts[function] != start)
		function++;
	for (size_t i = start; i < graph->starts[function + 1]; i++) {
		if (!callee_at(graph, i))
			continue;

		const struct usage callee = deepest(graph, callee_at(graph, i));

		most = (struct usage){ MAX(most.stack, callee.stack),
				       MAX(most.calls, callee.calls) };
	}
	return (struct usage){ most.stack + roundup(MAX(graph->stacks[function], 1), STACK_GRANULE),
			       most.calls + 1 };
}

static bool print_usage(const struct bpf_program *program, char *log)
{
	struct call_graph graph = { bpf_program__insns(program), bpf_program__insn_cnt(program) };
	const char *processed = strstr(log, "\nprocessed ");
	char *depths = strstr(log, "stack depth ");

	if (!processed || !depths)
		return false;
	depths += strlen("stack depth");
	for (size_t i = 0; i < graph.length && graph.count < MAX_FUNCTIONS; i++) {
		if (i && !is_called(&graph, i))
			continue;
		graph.stacks[graph.count] = strtol(depths + 1, &depths, 10);
		graph.starts[graph.count++] = i;
	}
	graph.starts[graph.count] = graph.length;

	const struct usage usage = deepest(&graph, 0);

	printf("%s instructions %ld stack %ld calls %ld\n", bpf_program__name(program),
	       strtol(processed + strlen("\nprocessed "), NULL, 10), usage.stack, usage.calls);
	return true;
}

static void turn_everything_on(struct bpf_object *object)
{
	const struct settings settings = { .sources = UINT32_MAX,
					   .cpu_count = 4,
					   .spare_walkers = 16,
					   .rules_per_walker = 2048,
					   .trail_count = 251,
					   .pid_namespace = 1,
					   .target_kind = TARGET_CGROUP,
					   .lbr_depth = MAX_BRANCHES,
					   .lbr_state_offset = 8,
					   .keeps_lone_stacks = true,
					   .keeps_waker_stacks = true,
					   .sends_arguments = true,
					   .may_defer_sleeps = true,
					   .sleeps = { 1000, 2000 },
					   .slower_than = 1,
					   .is_urgent = true };
	struct bpf_map *map;

	bpf_object__for_each_map(map, object)
		if (!bpf_map__max_entries(map))
			bpf_map__set_max_entries(map, 1);
	if (bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata.settings"),
				       &settings, sizeof(settings)))
		abort();
}

static bool measure(const char *path)
{
	static char logs[MAX_FUNCTIONS][LOG_SIZE];
	struct bpf_object *object = bpf_object__open(path);
	struct bpf_program *program;
	size_t count = 0;

	if (!object)
		return false;
	turn_everything_on(object);
	bpf_object__for_each_program(program, object) {
		const char *name = bpf_program__name(program);

		/* The programs for tracepoints are all alike. */
		bpf_program__set_autoload(program, !strstr(name, "on_tracepoint_") ||
							   strstr(name, "_0") ||
							   strstr(name, "_resume"));
		bpf_program__set_log_level(program, LOG_STATISTICS);
		bpf_program__set_log_buf(program, logs[count++], LOG_SIZE);
	}

	bool is_sound = bpf_object__load(object) == 0;

	count = 0;
	bpf_object__for_each_program(program, object) {
		char *log = logs[count++];

		if (!is_sound)
			fputs(log, stderr);
		else if (bpf_program__autoload(program))
			is_sound = print_usage(program, log);
	}
	bpf_object__close(object);
	return is_sound;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (!measure(argv[i]))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
