/* Finds a profile's text: among those that the build embeds, or in a file. */
#include <errno.h>
#include <stdio.h>

#include "spec/profile.h"

/* Defines built_in_names, which ends in NULL, and built_in_texts. */
#include <built_in_profiles.h>

const char *const *profile_built_in_names(void)
{
	return built_in_names;
}

const char *profile_built_in_text(const char *name)
{
	for (unsigned i = 0; built_in_names[i]; i++) {
		if (g_ascii_strcasecmp(built_in_names[i], name) == 0)
			return built_in_texts[i];
	}
	return NULL;
}

static void set_read_error(const char *path, int cause, GError **error)
{
	g_autofree char *names = g_strjoinv(", ", (char **)built_in_names);

	g_set_error(error, WAITSPAN_ERROR, ERROR_USAGE,
		    "cannot read the profile %s: %s\n  the built-in profiles are %s", path,
		    g_strerror(cause), names);
}

/* Reads one byte past the limit and no more, since the file could be endless. */
static struct profile *load_file(const char *path, GError **error)
{
	FILE *file = fopen(path, "re");

	if (!file) {
		set_read_error(path, errno, error);
		return NULL;
	}

	g_autofree char *text = g_malloc(MAX_PROFILE_BYTES + 1);
	size_t length = fread(text, 1, MAX_PROFILE_BYTES + 1, file);
	int cause = ferror(file) ? errno : 0;

	fclose(file);
	if (cause) {
		set_read_error(path, cause, error);
		return NULL;
	}
	return profile_parse(path, text, length, error);
}

struct profile *profile_load(const char *name, GError **error)
{
	const char *text = profile_built_in_text(name);

	if (!text)
		return load_file(name, error);

	g_autofree char *own_name = g_ascii_strdown(name, -1);
	struct profile *profile = profile_parse(own_name, text, strlen(text), error);

	if (profile)
		profile->built_in = true;
	return profile;
}
