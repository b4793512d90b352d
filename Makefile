# `make` writes build/lbrstack. The files in mk/ add the other targets.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g

PACKAGES := libbpf libelf libdw libzstd zlib liblzma ncursesw jansson libprotobuf-c libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings \
	-Wformat=2 -Wvla -Wno-missing-field-initializers $(if $(WERROR),-Werror)
INCLUDES := -Isrc -I. -Iinclude -isystem $(BUILD)/generated
DEFINES := -D_GNU_SOURCE -DLBRSTACK_VERSION='"$(VERSION)"'
ALL_CFLAGS := -std=gnu11 -fPIC -fvisibility=hidden $(WARNINGS) $(INCLUDES) $(DEFINES) \
	$(shell pkg-config --cflags-only-I $(PACKAGES)) $(CPPFLAGS) $(CFLAGS)
LIBS := -Wl,--as-needed,--gc-sections $(shell pkg-config --libs $(PACKAGES)) -lpfm -lZydis -liberty -lm

PROGRAM_SOURCES := $(wildcard $(patsubst %,src/%/*.c,report doctor tui serve bench cli))
LIBRARY_SOURCES := $(filter-out $(PROGRAM_SOURCES),$(wildcard src/*/*.c src/*/*/*.c))
SOURCES := $(LIBRARY_SOURCES) $(PROGRAM_SOURCES)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all
.PHONY: all clean
all: $(BUILD)/lbrstack

# Files in mk/ append the headers that they generate to GENERATED.
GENERATED :=
include $(sort $(wildcard mk/*.mk))

$(BUILD)/lbrstack: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -MD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
