# The C form of OTLP's messages.

GENERATED   += $(BUILD)/gen/otlp.pb-c.h
LIB_OBJECTS += $(BUILD)/obj/gen/otlp.pb-c.o

$(BUILD)/gen/otlp.pb-c.c $(BUILD)/gen/otlp.pb-c.h &: exporter/otlp/otlp.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/obj/gen/otlp.pb-c.o: $(BUILD)/gen/otlp.pb-c.c
	@mkdir -p $(@D)
	@$(CC) $(C_OPTIONS) $(CFLAGS) -c -o $@ $<
