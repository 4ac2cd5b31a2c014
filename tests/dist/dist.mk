# make dist-check   the archive of "make dist" on bare Debian 11 and 13, and in the busybox guest

.PHONY: dist-check

dist-check: setup
	$(MAKE) -j$(JOBS) all
	$(PYTEST) tests/dist --timeout=0 $(PYTEST_FLAGS)
