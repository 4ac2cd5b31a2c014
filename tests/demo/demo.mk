# make demo [OTLP=http://localhost:4318]

.PHONY: demo
demo:
	@tests/setup/install-packages build demo
	@$(MAKE) -s -j$(JOBS) all
	@tests/demo/flush-stall $(BUILD)/waitspan $(BUILD) $(if $(OTLP),--otlp $(OTLP))
