# Programs in tests/tools that are timed, or too slow with the sanitizers.

FAST_TOOLS := $(BUILD)/tools/verifier_budget $(BUILD)/tools/time_rules $(BUILD)/tools/make_recording

$(FAST_TOOLS): $(BUILD)/tools/%: $(BUILD)/tests/tools/%.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

unit-tests bench-rule_tables bench-long_page: $(FAST_TOOLS)

-include $(FAST_TOOLS:$(BUILD)/tools/%=$(BUILD)/tests/tools/%.d)

$(BUILD)/tools/load_in_turns: $(BUILD)/tests/tools/load_in_turns.o $(filter-out $(BUILD)/src/cli/%,$(OBJECTS))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

bench-sample_cost: $(BUILD)/tools/load_in_turns

.PHONY: check-soak
check-soak: all
	/usr/bin/python3 -u tests/soak.py
