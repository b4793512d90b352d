# A program that names chosen addresses, for the tests that compare with other symbolizers.

$(BUILD)/tools/name_addresses: $(BUILD)/sanitized/tests/tools/name_addresses.o $(BUILD)/sanitized/all.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(LIBS)

unit-tests: $(BUILD)/tools/name_addresses

-include $(BUILD)/sanitized/tests/tools/name_addresses.d
