# make kernels [KERNELS=6.12]   the core tests on the kernels that "make test" doesn't boot

KERNELS ?= 6.12 6.12-rt

.PHONY: kernels
kernels: setup
	$(MAKE) -j$(JOBS) all other-build $(TEST_TOOLS)
	WAITSPAN_KERNELS='$(KERNELS)' $(PYTEST) tests/e2e/test_kernels.py -k linux $(PYTEST_FLAGS)
