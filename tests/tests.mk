# Linters, unit tests and end-to-end tests. Each can run alone once "make setup" has.

VENV   := $(CACHE)/venv
PYTEST := WAITSPAN_BUILD=$(abspath $(BUILD)) WAITSPAN_CACHE=$(CACHE) $(VENV)/bin/pytest \
	  -o cache_dir=$(abspath $(BUILD))/pytest-cache

UNIT_TESTS   := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_HELPERS := $(patsubst %.c,$(BUILD)/obj/%.o,\
		$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

.PHONY: test setup setup-packages lint format tidy unit e2e

test: setup
	$(MAKE) -j$(JOBS) all $(UNIT_TESTS)
	$(MAKE) -j$(JOBS) lint
	$(MAKE) check

# What "make test" runs after the linters; other *.mk files add to it.
.PHONY: check
check: unit e2e

setup: setup-packages
	tests/setup/install-python $(VENV)

setup-packages:
	tests/setup/install-packages $(basename $(notdir $(wildcard tests/setup/packages/*.txt)))
	@PATH=$$PATH:$$HOME/.cargo/bin:/usr/local/go/bin; for compiler in rustc go; do \
		command -v $$compiler >/dev/null || \
		tests/setup/install-packages optional/$$compiler || exit; done

$(BUILD)/libunit.a: $(UNIT_HELPERS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libunit.a $(BUILD)/libwaitspan.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka $(LIB_LDLIBS)

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do echo "$$test"; $$test; done

e2e: all
	$(PYTEST) tests/e2e $(PYTEST_FLAGS)

# Versions lay code out differently, and both releases of Debian have this one.
CLANG_FORMAT ?= clang-format-19

CODE_DIRS  := $(wildcard bpf vmlinux user exporter tests docs .ci)
C_FILES    := $(shell find $(CODE_DIRS) -name '*.[ch]' -o -name '*.cc')
SCRIPTS     = $(shell grep -rlIE '^.!/usr/bin/env bash|^.!/bin/(ba)?sh' $(CODE_DIRS))
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cc,$(C_FILES)))
TIDY_OPTIONS = $(C_OPTIONS)
$(BUILD)/tidy/%.cc.ok: TIDY_OPTIONS = -std=gnu++20

lint: tidy all
	$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	shellcheck $(SCRIPTS)
	tests/check-layers $(BUILD)
	$(VENV)/bin/ruff check tests
	$(VENV)/bin/ruff format --check tests

tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: % .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	@tests/tidy-file $(CACHE)/tidy $< $(TIDY_OPTIONS)
	@touch $@

format:
	$(CLANG_FORMAT) -i $(C_FILES)
	$(VENV)/bin/ruff format -q tests
