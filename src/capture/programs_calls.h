/* The programs behind --timed, --memory and kprobes. Private to src/capture. */
#pragma once

#include "capture/programs.h"

struct bpf_program;

/* Before loading: turns on what a uprobe, kprobe or system call needs, and returns its main one. */
struct bpf_program *programs_choose_for_probe(struct programs *programs, const struct probe *probe);

/* Before loading: leaves out the tables that no probe needs, and chooses how to attach. */
void programs_prepare_calls(struct programs *programs);

/* The program that a probe's sites run. */
struct bpf_program *programs_of_probe(const struct programs *programs, const struct probe *probe);

/* The sums of all CPUs. Zeros unless calls are timed or memory is followed. */
struct call_counters programs_call_counters(const struct programs *programs);

/* Makes room in the table of live blocks. Returns how many it took out. */
uint64_t programs_forget_dead_blocks(const struct programs *programs);

/* The more blocks are followed, the fewer are sampled, so that the table does not fill. */
void programs_note_live_blocks(const struct programs *programs, uint64_t count);
