# `make check-truth` holds lbrstack's stacks against the true ones, in Debian's programs.

TRUTH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/truth/*.c))

$(BUILD)/tools/truth: $(TRUTH_OBJECTS) $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

unit-tests: $(BUILD)/tools/truth

.PHONY: check-truth check-truth-fails
check-truth: $(BUILD)/tools/truth
	@scripts/install-packages truth
	PYTHONPATH=tests /usr/bin/python3 -B -u tests/truth/table.py $(PROGRAMS)

check-truth-fails: $(BUILD)/tools/truth
	+tests/truth/break-walker $(BUILD)

-include $(TRUTH_OBJECTS:.o=.d)
