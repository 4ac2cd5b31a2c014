# make fuzz   each tests/fuzz/NAME.c for FUZZ_SECONDS; "make fuzz-NAME" for one
#
# A target starts from tests/fuzz/seeds/NAME/, and from NAME.dict if there is one. What it finds
# goes to build/asan/findings/; to see one again, give that file to build/asan/fuzz/NAME.

FUZZ_SECONDS ?= 4
FUZZERS      := $(basename $(notdir $(wildcard tests/fuzz/*.c)))

.PHONY: fuzz $(FUZZERS:%=fuzz-%)
check: fuzz

$(FUZZERS:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/libwaitspan.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

fuzz: $(FUZZERS:%=fuzz-%)

$(FUZZERS:%=fuzz-%): fuzz-%: asan-build
	@$(ASAN_MAKE) -s $(ASAN_BUILD)/fuzz/$*
	@mkdir -p $(ASAN_BUILD)/corpus/$* $(ASAN_BUILD)/findings
	@$(SANITIZED) $(ASAN_BUILD)/fuzz/$* -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=30 \
		-rss_limit_mb=2048 -artifact_prefix=$(ASAN_BUILD)/findings/$*- \
		$(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$(ASAN_BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*) >$(ASAN_BUILD)/$*.log 2>&1 || \
		{ tail -n 60 $(ASAN_BUILD)/$*.log; exit 1; }
	@echo "fuzz $*: $$(tail -n 1 $(ASAN_BUILD)/$*.log)"
