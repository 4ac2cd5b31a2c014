# The ELF fuzzer starts from a file that is built, not kept.

fuzz-elf: $(BUILD)/asan/corpus/elf/seed

$(BUILD)/asan/corpus/elf/seed: tests/targets/binaries/fuzz_seed.c
	@mkdir -p $(@D)
	@$(CC) -O2 -g -fPIC -shared -nostdlib -Wl,-z,noseparate-code,-z,norelro -o $@ $<
