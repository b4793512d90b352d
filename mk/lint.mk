# `make tidy/FILE` runs clang-tidy with the flags that FILE is built with. scripts/lint calls it.

TIDY_FLAGS = $(filter-out -O% -g -Werror,$(ALL_CFLAGS)) -Itests/unit
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_CFLAGS)

.PHONY: always
tidy/%: always | generated
	@clang-tidy --quiet $* -- $(TIDY_FLAGS) -fno-caret-diagnostics

# GENERATED is whole only once every file in mk/ has been read.
.PHONY: generated
.SECONDEXPANSION:
generated: $$(GENERATED)
