#include "model/frame.h"

const char *frame_source_name(enum frame_source source)
{
	static const char *const names[SOURCE_COUNT] = {
		[SOURCE_IP] = "ip",	    [SOURCE_LBR] = "lbr",
		[SOURCE_FP] = "fp",	    [SOURCE_CFI] = "cfi",
		[SOURCE_STITCH] = "stitch", [SOURCE_KERNEL] = "kernel",
		[SOURCE_GAP] = "gap",	    [SOURCE_TRUNCATED] = "truncated",
		[SOURCE_CODE] = "code",	    [SOURCE_RUNTIME] = "runtime",
	};

	return source < SOURCE_COUNT ? names[source] : "unknown";
}

static const struct reason_text reasons[REASON_COUNT] = {
	[REASON_NONE] = { "unknown", "the input does not say why", "record again with lbrstack" },
	[REASON_NO_UNWIND_INFO] = { "no-unwind-info", "code without unwind data or frame pointers",
				    "rebuild it with -fasynchronous-unwind-tables, or record on a CPU with LBR" },
	[REASON_UNSUPPORTED_RULE] = { "unsupported-rule",
				      "unwind data that is damaged or cannot be followed",
				      "rebuild it with -fno-omit-frame-pointer, or record on a CPU with LBR" },
	[REASON_NO_FRAME_POINTER] = { "no-frame-pointer", "a function that keeps no frame pointer",
				      "record with lbrstack's default --unwind, or rebuild with -fno-omit-frame-pointer" },
	[REASON_LBR_ENDED] = { "lbr-ended", "calls older than the LBR holds",
			       "record with lbrstack's default --unwind, sample faster so that stitching has more to join, or add unwind data" },
	[REASON_SEARCH_LIMIT] = { "search-limit",
				  "a frame without unwind data that is too large to search",
				  "rebuild it with -fasynchronous-unwind-tables" },
	[REASON_AMBIGUOUS_SLOT] = { "ambiguous-slot",
				    "several copies of one return address on the stack",
				    "keep the binary's symbols, or rebuild it with -fasynchronous-unwind-tables" },
	[REASON_DEAD_ENTRY] = { "dead-entry",
				"an LBR entry that may not be its caller, as after longjmp or a signal",
				"record with lbrstack's default --unwind, or rebuild it with -fasynchronous-unwind-tables" },
	[REASON_BAD_RETURN_ADDRESS] = { "bad-return-address", "no return address where one was due",
					"give a coroutine's first function `.cfi_undefined rip`, or correct the unwind data" },
	[REASON_STACK_UNREADABLE] = { "stack-unreadable", "a stack page that was not resident",
				      "keep the process out of swap" },
	[REASON_COPY_ENDED] = { "copy-ended", "a stack larger than the part that was copied",
				"record with BPF privileges, or with perf's --call-graph dwarf,65528" },
	[REASON_DEPTH_LIMIT] = { "depth-limit", "more frames than the depth limit",
				 "none: the newest frames are kept" },
	[REASON_JIT_CODE] = { "jit-code", "generated code that keeps no frame pointer",
			      "make the runtime keep them" },
	[REASON_FOREIGN_CODE] = { "foreign-code",
				  "code that is not x86-64, such as a 32-bit process",
				  "build it for x86-64" },
	[REASON_CODE_REPLACED] = { "code-replaced", "code that was mapped a moment before",
				   "link it with --build-id, so that the change shows at once" },
	[REASON_MISSING_BINARY] = { "missing-binary", "a binary that is missing or has changed",
				    "make the same build readable at its path, or under --sysroot" },
	[REASON_NOT_RECORDED] = { "not-recorded", "samples that were taken without their callers",
				  "record with lbrstack, or with perf's --call-graph" },
	[REASON_UNPROVEN_MAPPING] = { "unproven-mapping",
				      "a library that may have been replaced unseen",
				      "link it with --build-id, and give lbrstack enough CPU time to follow new mappings" },
	[REASON_UNKNOWN_RUNTIME] = { "unknown-runtime",
				     "a version of a runtime whose frames cannot be read",
				     "use a newer lbrstack, or leave runtime out of --unwind for native stacks" },
	[REASON_RUNTIME_UNREAD] = { "runtime-unread",
				    "a runtime that was starting or exiting, or whose frames were not in order",
				    "none, if they are few" },
	[REASON_INLINING_UNKNOWN] = { "inlining-unknown",
				      "optimized code whose tables cannot be read, so that calls may be folded into their callers",
				      "if they are many, run node with --no-turbo-inlining --no-maglev-inlining" },
	[REASON_PARKED_FRAMES] = { "parked-frames",
				   "a virtual thread whose older frames are parked on the heap",
				   "none: they come back as the thread returns to them" },
};

const struct reason_text *break_reason_text(enum break_reason reason)
{
	return &reasons[reason < REASON_COUNT ? reason : REASON_NONE];
}
