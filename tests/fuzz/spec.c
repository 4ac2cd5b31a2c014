/* The probe language as a file and as a SPEC, and the same bytes as SQL to redact. */
#include "spec/profile.h"

static bool resolves(G_GNUC_UNUSED const struct spec_line *line, const struct expr *expr,
		     G_GNUC_UNUSED void *context)
{
	return expr->n_steps % 2;
}

static void use(const struct profile *profile)
{
	const char *const words[] = { "/bin/a", "-i", "1", NULL };
	g_autofree char *notice = NULL;
	g_autoptr(Profile) rest = profile_without_offsets(profile, resolves, NULL, &notice);

	g_assert(rest->lines->len <= MAX_PROFILE_LINES);
	g_free(profile_instance(profile, words));
	profile_matches(profile, words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Profile) file = profile_parse("fuzz", (const char *)data, size, &error);
	g_autoptr(Profile) options = profile_new();
	g_autofree char *text = g_strndup((const char *)data, size);

	g_assert(!file != !error);
	if (file)
		use(file);
	else
		g_assert(g_utf8_validate(error->message, -1, NULL));
	if (profile_add_spec(options, ROLE_ROOT, text, NULL))
		use(options);
	field_redact(&(struct spec_field){ .redacted = SQL_STANDARD + size % 2 }, text);
	return 0;
}
