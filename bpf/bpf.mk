# The BPF object, embedded in a header that user/attach includes.

# <linux/types.h> needs the host's <asm/types.h>, which Debian keeps apart.
BPF_OPTIONS = -target bpf -mcpu=v3 -std=gnu17 -D__TARGET_ARCH_x86 -I. -Iuser \
	      -idirafter /usr/include/$(shell $(CC) -print-multiarch) \
	      $(shell pkg-config --cflags libbpf)
GENERATED += $(BUILD)/gen/waitspan.skel.h

$(BUILD)/gen/waitspan.bpf.o: bpf/waitspan.bpf.c $(wildcard bpf/*.h vmlinux/*.h) \
			     user/event/syscall_table.h user/event/reason.h user/event/thread_sample.h
	@mkdir -p $(@D)
	@echo "BPF $<"
	@$(CLANG) $(BPF_OPTIONS) -O2 -g -Wall -Werror -c -o $@.full $<
	@$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gen/waitspan.skel.h: $(BUILD)/gen/waitspan.bpf.o
	@$(BPFTOOL) gen skeleton $< name waitspan_bpf >$@

$(BUILD)/tidy/bpf/%.ok: TIDY_OPTIONS = $(BPF_OPTIONS)
