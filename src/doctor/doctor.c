#include "doctor/doctor.h"

#include <limits.h>
#include <link.h>

#include "capture/trials.h"
#include "doctor/self_test_load.h"
#include "session/session.h"

/* A few thousand samples a second on silicon, which is well below where the kernel throttles. */
#define PERIOD 400009
#define MIN_SAMPLES 5

void doctor_examine(struct diagnosis *diagnosis)
{
	trials_describe_machine(diagnosis);
	trials_run(diagnosis);
}

struct score {
	unsigned samples, right, wrong;
};

struct examiner {
	const struct session *session;
	uint64_t chain; /* as an address of the binary */
	struct score scores[PHASE_COUNT];
};

/* The index of the frame's link or leaf; past them all if it lies elsewhere. */
static uint64_t link_of(const struct examiner *examiner, const struct frame *frame, uint32_t module)
{
	const struct location *location =
		catalog_location(session_catalog(examiner->session), frame->location);

	return location->module == module ? (location->address - examiner->chain) / LINK_SIZE
					  : UINT64_MAX;
}

static int score_sample(void *context, const struct sample *sample, struct error *err)
{
	struct examiner *examiner = context;
	const struct catalog *catalog = session_catalog(examiner->session);
	const struct frame *frame = catalog_frame(catalog, sample->stack);
	const uint32_t module = catalog_location(catalog, frame->location)->module;
	const uint64_t phase = link_of(examiner, frame, module) - CHAIN_LENGTH;
	const bool is_hit = catalog_event_type(catalog, sample->event_type)->unit == UNIT_HITS;
	unsigned depth = 0;

	(void)err;
	if (phase >= PHASE_COUNT || is_hit != (phase == PHASE_SNAPSHOT))
		return 0;
	for (frame = catalog_frame(catalog, frame->caller);
	     depth < CHAIN_LENGTH && link_of(examiner, frame, module) == CHAIN_LENGTH - 1 - depth;
	     depth++)
		frame = catalog_frame(catalog, frame->caller);

	/* After the chain comes its entry, which lies just before it, or a mark. */
	const bool is_cut = frame_source_is_mark(frame->source);
	const bool is_whole =
		depth == self_test_depth(phase) &&
		(is_cut || link_of(examiner, frame, module) > CHAIN_LENGTH + PHASE_COUNT);
	const bool fills_lbr = is_cut && depth >= session_run(examiner->session)->lbr_depth;
	struct score *score = &examiner->scores[phase];

	score->samples++;
	score->right += is_whole || (phase == PHASE_OVERFLOW && fills_lbr);
	score->wrong += !is_whole && (!is_cut || depth > self_test_depth(phase));
	return 0;
}

/* The program itself comes first. */
static int take_load_bias(struct dl_phdr_info *binary, size_t size, void *bias)
{
	(void)size;
	*(uint64_t *)bias = binary->dlpi_addr;
	return 1;
}

static uint64_t chain_address(void)
{
	uint64_t bias = 0;

	dl_iterate_phdr(take_load_bias, &bias);
	return (uintptr_t)self_test_chain - bias;
}

static int profile_load(struct examiner *examiner, struct error *err)
{
	char program[PATH_MAX] = "", command[] = "doctor", option[] = "--" SELF_TEST_LOAD_OPTION;
	const char *event = "cycles:u", *probe = "syscall:getppid";
	const struct capture_options options = {
		.target = { .command = (char *const[]){ program, command, option, NULL },
			    .command_keeps_root = true },
		.events = { &event, 1 },
		.probes = { &probe, 1 },
		.period = PERIOD,
		.sources = SOURCE_BIT(SOURCE_LBR) | SOURCE_BIT(SOURCE_STITCH),
	};
	const struct symbolizer_options symbols = { 0 };
	AUTO(session_release) struct session *session = NULL;
	int result;

	if (readlink("/proc/self/exe", program, sizeof(program) - 1) < 0)
		return error_system(err, -errno, "cannot find this program");
	if (session_open_live(&options, &symbols, &session, err) < 0)
		return err->code;
	examiner->session = session;
	do
		result = session_read(session, 100, &(struct sample_sink){ score_sample, examiner },
				      err);
	while (result > 0);
	examiner->session = NULL;
	return result;
}

/* Older calls may be lost on the way, which is the kernel's limit. A wrong frame is a fault. */
static bool judge_crossing(struct diagnosis *diagnosis, struct score score)
{
	return diagnosis_add(
		diagnosis, "hybrid", score.samples >= MIN_SAMPLES && !score.wrong,
		"%u of %u stacks whole after a move to another kind of core, %u with a wrong frame%s",
		score.right, score.samples, score.wrong,
		score.right < score.samples ? "; this kernel keeps an LBR for each kind" : "");
}

static bool judge(struct diagnosis *diagnosis, enum phase phase, struct score score)
{
	static const char *const ids[PHASE_COUNT] = { "sampling",  "sleep",    "migration",
						      "snapshots", "overflow", "stitching" };
	const struct self_test_cpus cpus = self_test_choose_cpus(getpid());

	if (phase == PHASE_CROSSING)
		return !CPU_COUNT(&cpus.away) || judge_crossing(diagnosis, score);
	if (phase == PHASE_MIGRATION && CPU_COUNT(&cpus.home) < 2)
		return diagnosis_add(diagnosis, ids[phase], true,
				     "not tried: there is only one CPU%s",
				     CPU_COUNT(&cpus.away) ? " of each kind" : "");
	return diagnosis_add(diagnosis, ids[phase],
			     score.samples >= MIN_SAMPLES && !score.wrong &&
				     score.right * 10 >= score.samples * 9,
			     "%u of %u stacks right, %u with a wrong frame", score.right,
			     score.samples, score.wrong);
}

bool doctor_self_test(struct diagnosis *diagnosis)
{
	struct examiner examiner = { .chain = chain_address() };
	struct error err;

	trials_describe_machine(diagnosis);
	if (!diagnosis->lbr_depth) {
		snprintf(diagnosis->verdict, sizeof(diagnosis->verdict),
			 "no LBR: this machine has no call-stack mode to test.");
		return false;
	}

	const bool has_run = profile_load(&examiner, &err) == 0;
	bool has_passed = has_run;

	if (!has_run)
		diagnosis_add(diagnosis, "capture", false, "%s", err.message);
	for (int phase = 0; has_run && phase < PHASE_COUNT; phase++)
		has_passed &= judge(diagnosis, phase, examiner.scores[phase]);
	diagnosis->can_record = diagnosis->has_bpf = has_run;
	snprintf(
		diagnosis->verdict, sizeof(diagnosis->verdict), "%s",
		has_passed
			? "PASS: LBR call stacks are right on this machine."
			: "FAIL: stop any other profiler and try again; if it still fails, report this output.");
	return has_passed;
}
