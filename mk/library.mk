# liblbrstack. Linking through an archive leaves out the code that the public API does not reach.

SONAME := liblbrstack.so.0
LIBRARY := liblbrstack.so.$(VERSION)

all: $(BUILD)/$(LIBRARY)

$(BUILD)/library.a: $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/$(LIBRARY): $(BUILD)/src/session/public_api.o $(BUILD)/library.a packaging/liblbrstack.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs,-soname,$(SONAME) \
		-Wl,--version-script,$(filter %.map,$^) -o $@ $(filter-out %.map,$^) $(LIBS)
	ln -sf $(LIBRARY) $(BUILD)/$(SONAME)
	ln -sf $(SONAME) $(BUILD)/liblbrstack.so
