# Stops at once where a library is too old, rather than in the midst of compiler errors.

MIN_LIBBPF := 1.1
MIN_ZYDIS := 4

# Debian keeps <demangle.h> in a folder of its own, and Fedora does not.
ALL_CFLAGS += -idirafter /usr/include/libiberty

# Zydis has no pkg-config file.
HAS_ZYDIS = $(shell echo '_Static_assert(ZYDIS_VERSION_MAJOR(ZYDIS_VERSION) >= $(MIN_ZYDIS), "");' | \
	$(CC) $(CPPFLAGS) -include Zydis/Zydis.h -fsyntax-only -xc - 2>/dev/null && echo yes)
HAS_LIBBPF = $(shell pkg-config --atleast-version=$(MIN_LIBBPF) libbpf && echo yes)
FOUND_LIBBPF = $(or $(shell pkg-config --modversion libbpf 2>/dev/null),none)

ifneq ($(filter-out clean uninstall check-install,$(or $(MAKECMDGOALS),all)),)
UNMET := $(strip $(if $(HAS_LIBBPF),,libbpf $(MIN_LIBBPF) or later (found: $(FOUND_LIBBPF));) \
	$(if $(HAS_ZYDIS),,Zydis $(MIN_ZYDIS).0 or later, and a working $(CC);))
$(if $(UNMET),$(error lbrstack needs $(UNMET) see docs/install.md, whose static binary runs on older systems))
endif

# From version 21, clang objects to a variable inside libbpf's BPF_CORE_READ.
BPF_CFLAGS += -Wno-unknown-warning-option -Wno-default-const-init-var-unsafe
