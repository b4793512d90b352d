# `make check-code` holds the analysis of instructions against the compilers' unwind data.

$(BUILD)/tools/check_code: $(BUILD)/tests/tools/check_code.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

unit-tests: $(BUILD)/tools/check_code

-include $(BUILD)/tests/tools/check_code.d

.PHONY: check-code
check-code: $(BUILD)/tools/check_code
	@scripts/install-packages code
	PYTHONPATH=tests /usr/bin/python3 -u tests/check_code.py
