# make sanitize             unit tests under ASan and UBSan, and those with threads under TSan
# make sanitized-programs   a whole waitspan with each, for tests/e2e/test_sanitizers.py

ASAN_BUILD := $(BUILD)/asan
TSAN_BUILD := $(BUILD)/tsan

# Warnings are the plain build's business. One ASan build serves the tests and the fuzzers.
SANITIZER_MAKE = $(MAKE) --no-print-directory CC=$(CLANG) WARNINGS=-w
ASAN_MAKE = $(SANITIZER_MAKE) BUILD=$(ASAN_BUILD) \
	    CFLAGS='-O1 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all \
		    -fsanitize=address,undefined,fuzzer-no-link -DWITHOUT_POOL'
TSAN_MAKE = $(SANITIZER_MAKE) BUILD=$(TSAN_BUILD) WITH_TSAN=1 \
	    CFLAGS='-O0 -gline-tables-only -fsanitize=thread -DWITHOUT_POOL'
TSAN_TESTS := $(patsubst %.c,$(TSAN_BUILD)/%,\
	      $(wildcard $(addprefix tests/unit/test_,queue.c export_queue.c export_sink.c)))

# GLib's own allocator would hide its blocks from the sanitizers. Clang 14's run-time libraries
# crash under the wide address randomization of some kernels, so it is off where that is allowed.
SANITIZED = env G_SLICE=always-malloc UBSAN_OPTIONS=print_stacktrace=1 \
	    $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: sanitize sanitize-address sanitize-thread asan-build tsan-build sanitized-programs
check: sanitize
e2e: sanitized-programs
sanitize: sanitize-address sanitize-thread
sanitized-programs: asan-build tsan-build

asan-build:
	@$(ASAN_MAKE) -s -j$(JOBS) all

tsan-build:
	@$(TSAN_MAKE) -s -j$(JOBS) all $(TSAN_BUILD)/planted_race

sanitize-address: asan-build
	@$(ASAN_MAKE) -s -j$(JOBS) $(patsubst %.c,$(ASAN_BUILD)/%,$(wildcard tests/unit/test_*.c))
	$(SANITIZED) $(ASAN_MAKE) unit

sanitize-thread: tsan-build
	@$(TSAN_MAKE) -s -j$(JOBS) $(TSAN_TESTS)
	@set -e; for test in $(TSAN_TESTS); do echo "$$test"; $(SANITIZED) $$test; done

# From the archive, its functions come ahead of GLib's.
ifdef WITH_TSAN
$(BUILD)/libwaitspan.a: $(BUILD)/obj/tests/sanitize/glib_for_tsan.o

$(BUILD)/planted_race: $(BUILD)/obj/tests/sanitize/planted_race.o $(BUILD)/libwaitspan.a
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)
endif
