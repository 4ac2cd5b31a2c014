# make sanitize   unit tests under ASan and UBSan, and the exporter's under TSan
# make fuzz       each tests/fuzz/NAME.c for FUZZ_SECONDS; "make fuzz-NAME" for one
#
# A target starts from tests/fuzz/seeds/NAME/, and from NAME.dict if there is one. What it finds
# goes to build/asan/findings/; to see one again, give that file to build/asan/fuzz/NAME.

FUZZ_SECONDS ?= 4
FUZZERS      := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
ASAN_BUILD   := $(BUILD)/asan
TSAN_BUILD   := $(BUILD)/tsan

# One build serves both the unit tests and the fuzzers. Warnings are the plain build's business.
ASAN_MAKE = $(MAKE) --no-print-directory BUILD=$(ASAN_BUILD) CC=$(CLANG) WARNINGS=-w \
	    CFLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all \
		    -fsanitize=address,undefined,fuzzer-no-link -DWITHOUT_POOL'

TSAN_SOURCES := exporter/backlog.c exporter/threaded.c exporter/worker.c user/base/text.c \
		user/trace/trace.c $(wildcard exporter/otlp/*.c) gen/otlp.pb-c.c
TSAN_MAKE = $(MAKE) --no-print-directory BUILD=$(TSAN_BUILD) CC=$(CLANG) WARNINGS=-w \
	    CFLAGS='-O1 -gline-tables-only -fsanitize=thread' \
	    GENERATED=$(TSAN_BUILD)/gen/otlp.pb-c.h \
	    LIB_OBJECTS='$(TSAN_SOURCES:%.c=$(TSAN_BUILD)/obj/%.o)' \
	    UNIT_HELPERS=$(TSAN_BUILD)/obj/tests/unit/sample_trace.o
TSAN_TESTS := $(addprefix $(TSAN_BUILD)/tests/unit/test_export_,queue sink)

# GLib's own allocator would hide its blocks from the sanitizers. Clang 14's run-time libraries
# crash under the wide address randomization of some kernels, so it is off where that is allowed.
SANITIZED = env G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1 \
	    $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: sanitize sanitize-address sanitize-thread asan-build fuzz $(FUZZERS:%=fuzz-%)
check: sanitize fuzz
sanitize: sanitize-address sanitize-thread

asan-build:
	@$(ASAN_MAKE) -s -j$(JOBS) $(ASAN_BUILD)/libwaitspan.a

sanitize-address: asan-build
	@$(ASAN_MAKE) -s -j$(JOBS) $(UNIT_TESTS:$(BUILD)/%=$(ASAN_BUILD)/%)
	$(SANITIZED) $(ASAN_MAKE) unit

sanitize-thread:
	@$(TSAN_MAKE) -s -j$(JOBS) $(TSAN_TESTS)
	@set -e; for test in $(TSAN_TESTS); do echo "$$test"; $(SANITIZED) $$test; done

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
