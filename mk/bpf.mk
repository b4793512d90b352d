# The BPF programs, as a skeleton that holds their code, and the table of system calls.

# Freestanding, so that only the kernel's own headers are needed. v3 brings atomic operations.
BPF_CFLAGS := -std=gnu11 -target bpf -mcpu=v3 -O2 -g -ffreestanding -Wall $(if $(WERROR),-Werror) \
	-I. -idirafter /usr/include/x86_64-linux-gnu -fdebug-prefix-map=$(CURDIR)=.
GENERATED += $(BUILD)/generated/profiler.skel.h $(BUILD)/generated/syscall_names.h

$(BUILD)/bpf/%.unlinked.o: bpf/%.bpf.c $(wildcard bpf/*.h bpf/*/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BUILD)/bpf/%.o: $(BUILD)/bpf/%.unlinked.o
	$(BPFTOOL) gen object $@ $<

$(BUILD)/generated/profiler.skel.h: $(BUILD)/bpf/profiler.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name profiler >$@

# bpf/runtime/NAME.bpf.c becomes a header that src/runtime includes as the bytes of an array.
GENERATED += $(patsubst bpf/runtime/%.bpf.c,$(BUILD)/generated/%.bpf.h,$(wildcard bpf/runtime/*.bpf.c))

$(BUILD)/generated/%.bpf.h: $(BUILD)/bpf/runtime/%.o
	@mkdir -p $(@D)
	od -An -v -tu1 $< | sed 's/  */,/g; s/^,//; s/$$/,/' >$@

$(BUILD)/generated/syscall_names.h:
	@mkdir -p $(@D)
	echo '#include <asm/unistd_64.h>' | $(CC) -E -dM - | \
		sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$$/[\2] = "\1",/p' | sort >$@
