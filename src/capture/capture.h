/* Live capture: sets up the events and BPF programs, and yields what they see in time order. */
#pragma once

#include <signal.h>

#include "capture/options.h"
#include "capture/rule_loader.h"
#include "capture/runtime_loader.h"

struct capture;

/*
 * Fills in the run, and counts losses there from then on. The options and the run must outlive the
 * capture. Nothing is recorded, and no command runs, until capture_start.
 */
int capture_open(const struct capture_options *options, struct run *run, struct capture **capture,
		 struct error *err);
void capture_free(struct capture *capture);

/* Adds the event types that its samples refer to. Call it first, and with each new catalog. */
bool capture_use_catalog(struct capture *capture, struct catalog *catalog);

/* NULL without BPF. */
struct rule_loader *capture_rule_loader(struct capture *capture);
/* NULL unless runtimes' frames are read. */
struct runtime_loader *capture_runtime_loader(struct capture *capture);

/* Tells of the files that the command will start with, if the target is one. */
void capture_list_files(struct capture *capture, void (*found)(void *context, const char *path),
			void *context);

/* Gives the sink the names and mappings of the targets that are running already. */
int capture_describe_targets(struct capture *capture, const struct event_sink *sink,
			     struct error *err);

/* Whether any process may be a target, so that most of those it reports are never sampled. */
bool capture_is_system_wide(const struct capture *capture);

/* Whether its samples can strike in the kernel, or are taken as a thread leaves the CPU. */
bool capture_samples_kernel(const struct capture *capture);

int capture_start(struct capture *capture, const struct event_sink *sink, struct error *err);

/*
 * Waits up to `timeout_ms`, then gives the sink everything up to the run's new `end_time`.
 * Returns 1, or 0 once the run has ended, or a negative errno. `must_stop` is read after the wait.
 */
int capture_read(struct capture *capture, int timeout_ms, const volatile sig_atomic_t *must_stop,
		 const struct event_sink *sink, struct error *err);

/*
 * Gives the sink the sleeps under way at the run's `end_time` that are long enough to keep, where
 * they would otherwise be reported only when they end.
 */
int capture_describe_sleeps(struct capture *capture, const struct event_sink *sink,
			    struct error *err);

/* Ends the command if it still runs after `patience_ms`, and returns its exit status. */
int capture_end_command(struct capture *capture, int patience_ms);
