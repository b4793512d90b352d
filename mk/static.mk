# `make static`: one file that needs nothing installed, and the licences that must go with it.

STATIC := $(BUILD)/static
STATIC_LIBS := $(addprefix -l,bpf dw elf zstd z lzma bz2 ncursesw tinfo jansson protobuf-c \
	microhttpd pfm Zydis iberty m)

.PHONY: static
static: $(STATIC)/NOTICES

$(STATIC)/libmicrohttpd.a: packaging/static/build-libraries
	CC='$(CC)' $< $(@D)

# The linker warns of getpwuid_r and getgrouplist, which no_plugins.c makes safe.
$(STATIC)/lbrstack: $(OBJECTS) $(BUILD)/packaging/static/no_plugins.o $(STATIC)/libmicrohttpd.a
	$(CC) $(CFLAGS) $(LDFLAGS) -static-pie -o $@ $(filter %.o,$^) -L$(@D) $(STATIC_LIBS) \
		-Wl,--gc-sections,--strip-debug,--wrap=dlopen,-Map=$@.map

$(STATIC)/NOTICES: $(STATIC)/lbrstack packaging/static/write-notices packaging/static/licences
	packaging/static/write-notices $<.map >$@
