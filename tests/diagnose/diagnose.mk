# make diagnose [SCENES='row_lock ceph']   plant stalls in real daemons, and score the answers
# make diagnose CEPH_RELEASE=20            the same with Ceph 16 or 20, in place of 18
# make diagnose REPLAY=build/diagnose      score an earlier run's recordings with this build

.PHONY: diagnose
diagnose: $(if $(REPLAY),,setup)
	$(MAKE) -j$(JOBS) all
	WAITSPAN_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(VENV)/bin/python -m diagnose \
		$(if $(REPLAY),--replay $(REPLAY)) $(SCENES)
