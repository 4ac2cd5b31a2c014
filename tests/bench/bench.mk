# make bench [ROWS='probe switch'] [BENCH_FLAGS='--quick --json FILE']   see docs/performance.md

.PHONY: bench bench-tools
e2e: bench-tools
bench-tools: $(BUILD)/tests/bench_floor

$(BUILD)/tests/bench_floor: $(BUILD)/obj/tests/bench/floor.o $(BUILD)/libwaitspan.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

bench: setup
	$(MAKE) -j$(JOBS) all bench-tools
	WAITSPAN_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(VENV)/bin/python -m bench \
		$(BENCH_FLAGS) $(ROWS)
