# Embeds the built-in profiles as C strings. The folder's own date notices a removed file.

PROFILES  := $(sort $(wildcard user/spec/profiles/*.profile))
GENERATED += $(BUILD)/gen/built_in_profiles.h

$(BUILD)/gen/built_in_profiles.h: $(PROFILES) user/spec/profiles
	@mkdir -p $(@D)
	@{ echo 'static const char *const built_in_names[] = {'; \
	   printf '"%s",\n' $(basename $(notdir $(PROFILES))); \
	   echo 'NULL };'; \
	   echo 'static const char *const built_in_texts[] = {'; \
	   for profile in $(PROFILES); do \
		sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' $$profile; echo ,; \
	   done; \
	   echo '};'; } >$@
