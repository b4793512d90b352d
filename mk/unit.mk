# Unit tests: each tests/unit/NAME_test.c is a cmocka program, built with the sanitizers.
# The other files in that folder are support code that any test may call.

SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_SOURCES := $(wildcard tests/unit/*.c)
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(filter %_test.c,$(UNIT_SOURCES)))
SANITIZED_OBJECTS := $(patsubst %.c,$(BUILD)/sanitized/%.o, \
	$(filter-out src/cli/% %_test.c,$(SOURCES) $(UNIT_SOURCES)))

.PHONY: unit-tests
unit-tests: $(UNIT_TESTS)

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(SANITIZE) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/all.a: $(SANITIZED_OBJECTS)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

-include $(patsubst %.c,$(BUILD)/sanitized/%.d,$(SOURCES) $(UNIT_SOURCES))
