# Programs that the end-to-end tests use to look inside waitspan's files.

TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))

$(TEST_TOOLS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/libwaitspan.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIB_LDLIBS)

e2e: $(TEST_TOOLS)
