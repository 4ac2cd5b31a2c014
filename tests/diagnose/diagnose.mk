# make diagnose [SCENES='fork_pause row_lock']   plant stalls in real daemons, and score the answers

.PHONY: diagnose
diagnose: setup
	$(MAKE) -j$(JOBS) all
	WAITSPAN_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(VENV)/bin/python -m diagnose $(SCENES)
