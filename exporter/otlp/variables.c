#include "exporter/otlp/variables.h"

#include <string.h>

#include "base/text.h"

char *variable_text(const char *name)
{
	g_autofree char *value = g_strstrip(g_strdup(g_getenv(name) ?: ""));

	return *value ? g_steal_pointer(&value) : NULL;
}

const char *variable_in_force(const char *specific, const char *general)
{
	g_autofree char *value = variable_text(specific);

	return value ? specific : general;
}

static void ignore(const char *name, const char *value, const char *expected, notice_fn *notice)
{
	g_autofree char *shown = text_printable(value);
	g_autofree char *message =
		g_strdup_printf("ignoring %s=%s: expected %s", name, shown, expected);

	notice(message);
}

size_t variable_number(const char *name, size_t least, size_t fallback, notice_fn *notice)
{
	g_autofree char *value = variable_text(name);
	guint64 number;

	if (!value)
		return fallback;
	if (g_ascii_string_to_unsigned(value, 10, least, INT32_MAX, &number, NULL))
		return number;
	g_autofree char *expected =
		g_strdup_printf("a whole number from %zu to %d, with no unit", least, INT32_MAX);

	ignore(name, value, expected, notice);
	return fallback;
}

int variable_choice_index(const char *text, const char *const *choices)
{
	for (int i = 0; choices[i]; i++)
		if (!g_ascii_strcasecmp(text, choices[i]))
			return i;
	return -1;
}

int variable_choice(const char *name, const char *const *choices, notice_fn *notice)
{
	g_autofree char *value = variable_text(name);
	int index = value ? variable_choice_index(value, choices) : -1;

	if (value && index < 0) {
		g_autofree char *expected = g_strjoinv(" or ", (char **)choices);

		ignore(name, value, expected, notice);
	}
	return index;
}

bool variable_flag(const char *name, notice_fn *notice)
{
	return variable_choice(name, (const char *[]){ "true", "false", NULL }, notice) == 0;
}

static void pair_clear(void *data)
{
	struct otlp_pair *pair = data;

	g_free(pair->key);
	g_free(pair->value);
}

void variable_pairs_set(GArray *pairs, const char *key, const char *value)
{
	struct otlp_pair pair = { g_utf8_make_valid(key, -1), g_utf8_make_valid(value, -1) };

	array_each(struct otlp_pair, old, pairs) {
		if (!strcmp(old->key, pair.key)) {
			pair_clear(old);
			*old = pair;
			return;
		}
	}
	g_array_append_val(pairs, pair);
}

/* A line break in either part would start a header of its own. */
static bool is_header(const char *key, const char *value)
{
	for (; *key; key++)
		if (!g_ascii_isalnum(*key) && !strchr("!#$%&'*+-.^_`|~", *key))
			return false;
	for (; *value; value++)
		if (g_ascii_iscntrl(*value) && *value != '\t')
			return false;
	return true;
}

/* What is wrong with the entry, or NULL once it is added. */
static const char *add_pair(GArray *pairs, char *entry, bool header)
{
	char *equals = strchr(entry, '=');

	if (!equals || equals == entry)
		return "is not NAME=VALUE";
	*equals = '\0';
	g_autofree char *key = g_uri_unescape_string(g_strstrip(entry), NULL);
	g_autofree char *value = g_uri_unescape_string(g_strstrip(equals + 1), NULL);

	if (!key || !value)
		return "has a bad % escape (write % itself as %25)";
	if (header && !is_header(key, value))
		return "has a character that a header cannot hold";
	variable_pairs_set(pairs, key, value);
	return NULL;
}

GArray *variable_pairs(const char *name, bool headers, notice_fn *notice)
{
	g_auto(GStrv) entries = g_strsplit(g_getenv(name) ?: "", ",", -1);
	GArray *pairs = g_array_new(FALSE, FALSE, sizeof(struct otlp_pair));

	g_array_set_clear_func(pairs, pair_clear);
	for (int i = 0; entries[i]; i++) {
		const char *fault =
			*g_strstrip(entries[i]) ? add_pair(pairs, entries[i], headers) : NULL;

		if (fault) {
			g_autofree char *message =
				g_strdup_printf("ignoring %s: entry %d %s", name, i + 1, fault);

			notice(message);
			return g_array_set_size(pairs, 0);
		}
	}
	return pairs;
}
