# `make fuzz` runs each tests/fuzz/NAME_fuzzer.c under libFuzzer, and `make fuzz-NAME` runs one.
# An input that fails lands in tests/fuzz/findings/NAME, where the tests replay it from then on.

FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%_fuzzer.c,%,$(wildcard tests/fuzz/*_fuzzer.c))
FUZZED_SOURCES := $(wildcard $(patsubst %,src/%/*.c,base model perf binary debuginfo unwind unwind/x86 process runtime runtime/* store)) tests/fuzz/fuzzer.c \
	$(addprefix src/symbol/,jit_code.c jitdump.c perf_map.c)

.PHONY: fuzz packages-for-fuzzing
fuzz: $(FUZZERS:%=fuzz-%)

packages-for-fuzzing:
	@scripts/install-packages build fuzz

fuzz-%: $(BUILD)/fuzz/%_fuzzer
	PYTHONPATH=tests /usr/bin/python3 -B tests/fuzz/seeds.py $* $(BUILD)/fuzz/corpus/$*
	@mkdir -p tests/fuzz/findings/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -rss_limit_mb=2048 -max_len=16384 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=tests/fuzz/findings/$*/ $(BUILD)/fuzz/corpus/$*

$(BUILD)/fuzz/%.o: %.c | packages-for-fuzzing
	@mkdir -p $(@D)
	$(CLANG) $(ALL_CFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c -o $@ $<

$(BUILD)/fuzz/parsers.a: $(FUZZED_SOURCES:%.c=$(BUILD)/fuzz/%.o)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/fuzz/%_fuzzer: $(BUILD)/fuzz/tests/fuzz/%_fuzzer.o $(BUILD)/fuzz/parsers.a
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBS)

unit-tests: $(FUZZERS:%=$(BUILD)/replay/%)

$(BUILD)/replay/%: $(addprefix $(BUILD)/sanitized/,tests/fuzz/%_fuzzer.o tests/fuzz/fuzzer.o tests/fuzz/replay.o all.a)
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/fuzz/*/*/*.d $(BUILD)/sanitized/tests/fuzz/*.d)
