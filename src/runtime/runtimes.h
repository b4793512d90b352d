/* The table of runtimes. Nothing outside src/runtime and bpf/runtime names one. */
#pragma once

#include "runtime/runtime.h"

/* Speaks for all of them. */
extern const struct rule_advisor runtime_advisor;

/* Below MAX_RUNTIMES. */
uint32_t runtime_row(const struct runtime *runtime);

/* The runtime that a binary holds, or NULL. */
const struct runtime *runtime_in(const struct binary *binary);
const struct runtime *runtime_launched_by(const struct binary *binary);

/* The runtime that a program of this name is likely to be, or NULL. */
const struct runtime *runtime_of_command(const char *file_name);

/* What a binary tells of the generated code in the processes that map it. */
enum jit_frames runtime_jit_frames(const struct binary *binary);

/* As in struct runtime, by whichever runtime knows. */
const char *runtime_explain_thread(const char *library, const char *function);
bool runtime_waits_for_lock(struct lock_wait *wait);

/* The runtime whose frames a module holds, or NULL if they are native. */
const struct runtime *runtime_of_module(const struct catalog *catalog, uint32_t module);

/* Those of the one runtime among a catalog's modules that generates code. Else all NULL. */
struct jit_remedies runtime_jit_remedies(const struct catalog *catalog);
