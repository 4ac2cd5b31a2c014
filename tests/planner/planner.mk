# The tool with which tests/e2e/test_planner.py checks cheap probe sites against plain ones.

PLANNER_BPF_OPTIONS = -target bpf -mcpu=v3 -idirafter /usr/include/$(shell $(CC) -print-multiarch)

.PHONY: planner-tool
e2e: planner-tool
planner-tool: $(BUILD)/tests/compare_sites $(BUILD)/tests/compare_sites.bpf.o

$(BUILD)/tests/compare_sites: $(BUILD)/obj/tests/planner/compare_sites.o $(BUILD)/libwaitspan.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

$(BUILD)/tests/compare_sites.bpf.o: $(addprefix tests/planner/compare_sites,.bpf.c .h)
	@mkdir -p $(@D)
	@$(CLANG) $(PLANNER_BPF_OPTIONS) -O2 -g -Wall -Werror -c -o $@ $<

$(BUILD)/tidy/tests/planner/%.bpf.c.ok: TIDY_OPTIONS = $(PLANNER_BPF_OPTIONS)
