# `make bench` runs `lbrstack bench` and every benchmark; `make bench-NAME` runs one of them.

BENCHMARKS := $(patsubst tests/benchmarks/%.py,bench-%,$(sort $(wildcard tests/benchmarks/*.py)))

.PHONY: bench bench-overhead check-bench-lbr $(BENCHMARKS)
bench: all
	@$(MAKE) --no-print-directory -j1 --keep-going bench-overhead $(BENCHMARKS)

bench-overhead: all
	$(BUILD)/lbrstack bench

$(BENCHMARKS): bench-%: all
	@scripts/install-packages bench
	@printf '\n== %s\n' $*
	@PYTHONPATH=tests /usr/bin/python3 -u tests/benchmarks/$*.py

check-bench-lbr: all
	/usr/bin/python3 -m pytest -q tests/slow_bench_lbr.py

# The built-in loads must be the same code whatever the flags, once with frame pointers and once without.
LOAD_CFLAGS := -O2 -fno-lto -fno-optimize-sibling-calls -fno-stack-protector -fasynchronous-unwind-tables
OBJECTS += $(BUILD)/src/bench/load_code_no_fp.o

$(BUILD)/src/bench/load_code.o: ALL_CFLAGS += $(LOAD_CFLAGS) -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer

$(BUILD)/src/bench/load_code_no_fp.o: src/bench/load_code.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LOAD_CFLAGS) -fomit-frame-pointer -DWITHOUT_FRAME_POINTERS -MD -MP -c -o $@ $<
