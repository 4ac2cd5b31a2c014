# make diagnose [SCENES='row_lock ceph']   plant stalls in real daemons, and score the answers
# make diagnose CEPH_RELEASE=20            the same with Ceph 16 or 20, in place of 18
# make diagnose DATABASES=conda            the same with other builds of the databases: see releases.py
# make diagnose KERNEL=6.1                 the host scenes, in a QEMU guest with cgroup v2
# make diagnose REPLAY=build/diagnose      score an earlier run's recordings with this build
# make diagnose WATCH=0.6                  score "waitspan watch", on first stalls of 0.6 s
# make diagnose-healthy                    daemons under load with nothing planted

.PHONY: diagnose diagnose-healthy
diagnose: $(if $(REPLAY),,setup) $(if $(REPLAY)$(SCENES)$(KERNEL)$(WATCH),,diagnose-healthy)
	$(if $(KERNEL),tests/setup/install-packages optional/device-mapper)
	$(MAKE) -j$(JOBS) all
	WAITSPAN_BUILD=$(abspath $(BUILD)) WAITSPAN_CACHE=$(CACHE) PYTHONPATH=tests \
		$(VENV)/bin/python -m diagnose $(if $(REPLAY),--replay $(REPLAY)) \
		$(if $(KERNEL),--kernel $(KERNEL)) $(if $(WATCH),--watch $(WATCH)) $(SCENES)

diagnose-healthy: setup
	$(MAKE) -j$(JOBS) all
	$(PYTEST) tests/diagnose/test_healthy.py $(PYTEST_FLAGS)
