# make other-build   build on the other supported release of Debian too: 13 here on 12, else 12
#
# Its compilers warn of other things, and make other BPF code. tests/e2e/test_kernels.py runs it.

OTHER_DEBIAN ?= $(if $(shell grep -sx VERSION_CODENAME=bookworm /etc/os-release),trixie,bookworm)
OTHER_BUILD  := $(abspath $(BUILD))/$(OTHER_DEBIAN)
IN_OTHER      = SHARE=$(abspath $(BUILD)) tests/lab/in-debian $(CACHE) $(OTHER_DEBIAN) build --

.PHONY: other-build
e2e: other-build

# Without root the tests of it skip, as all that trace do.
other-build:
ifeq ($(shell id -u),0)
	@mkdir -p $(BUILD)
	$(IN_OTHER) env MAKEFLAGS= make -s -j$(JOBS) BUILD=$(OTHER_BUILD) all $(OTHER_BUILD)/launcher
	@rm -rf $(BUILD)/other
	@$(IN_OTHER) $(PACKAGING)/bundle $(OTHER_BUILD)/waitspan $(OTHER_BUILD)/launcher \
		$(abspath $(BUILD))/other >/dev/null
endif
