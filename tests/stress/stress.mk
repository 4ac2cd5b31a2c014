# make stress [PYTEST_FLAGS='-k postgres']   see docs/stress.md

.PHONY: stress stress-short
check: stress-short

stress: setup
	$(MAKE) -j$(JOBS) all
	STRESS_FULL=1 $(PYTEST) tests/stress -rP --timeout=0 $(PYTEST_FLAGS)

stress-short: all
	$(PYTEST) tests/stress --ignore tests/stress/test_soak.py $(PYTEST_FLAGS)
