/* A profile's memory, and the questions that it answers about a process. */
#include <fnmatch.h>

#include "spec/parser.h"

struct profile *profile_new(void)
{
	struct profile *profile = g_new(struct profile, 1);

	*profile = (struct profile){
		.name = "command line",
		.summary = "",
		.lines = g_array_new(false, false, sizeof(struct spec_line)),
		.details = g_new(struct profile_details, 1),
	};
	*profile->details = (struct profile_details){
		.strings = g_string_chunk_new(1024),
		.blocks = g_ptr_array_new_with_free_func(g_free),
		.tables = g_ptr_array_new_with_free_func((GDestroyNotify)g_hash_table_unref),
		.lets = g_hash_table_new(g_str_hash, g_str_equal),
		.enums = g_hash_table_new(g_str_hash, g_str_equal),
		.learned = g_hash_table_new(g_str_hash, g_str_equal),
		.states = g_ptr_array_new(),
		.roles = g_ptr_array_new(),
		.inspections = g_array_new(false, false, sizeof(struct spec_line)),
		.dialects = g_hash_table_new(g_str_hash, g_str_equal),
		.key_sizes = g_hash_table_new(g_str_hash, g_str_equal),
		.redacted = g_hash_table_new(g_str_hash, g_str_equal),
		.matches = g_ptr_array_new(),
		.build_ids = g_ptr_array_new(),
		.tripwires = g_array_new(false, false, sizeof(struct spec_line)),
		.fallbacks = g_array_new(false, false, sizeof(struct spec_line)),
	};
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;

	struct profile_details *details = profile->details;

	g_string_chunk_free(details->strings);
	g_ptr_array_unref(details->blocks);
	g_ptr_array_unref(details->tables);
	g_hash_table_unref(details->lets);
	g_hash_table_unref(details->enums);
	g_hash_table_unref(details->learned);
	g_ptr_array_unref(details->states);
	g_ptr_array_unref(details->roles);
	g_array_unref(details->inspections);
	g_hash_table_unref(details->dialects);
	g_hash_table_unref(details->key_sizes);
	g_hash_table_unref(details->redacted);
	g_ptr_array_unref(details->matches);
	g_ptr_array_unref(details->build_ids);
	g_array_unref(details->fallbacks);
	g_array_unref(details->tripwires);
	g_free(details);
	g_array_unref(profile->lines);
	g_free(profile);
}

void *profile_keep(struct profile *profile, const void *data, size_t size)
{
	/* Never NULL, to which even a length of 0 may not be added. */
	void *copy = g_memdup2(data, size) ?: g_malloc(1);

	g_ptr_array_add(profile->details->blocks, copy);
	return copy;
}

GHashTable *profile_number_names(struct profile *profile)
{
	GHashTable *names = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);

	g_ptr_array_add(profile->details->tables, names);
	return names;
}

bool number_names_add(GHashTable *names, uint64_t number, const char *name)
{
	return g_hash_table_insert(names, g_memdup2(&number, sizeof(number)), (char *)name);
}

const char *field_number_name(const struct spec_field *field, uint64_t number)
{
	return field->names ? g_hash_table_lookup(field->names, &number) : NULL;
}

bool field_uses(const struct spec_field *field, enum expr_base base)
{
	for (unsigned i = 0; i < field->n_exprs; i++)
		if (field->exprs[i].base == base)
			return true;
	return false;
}

bool profile_has_role(const struct profile *profile, enum probe_role role)
{
	array_each(struct spec_line, line, profile->lines) {
		if (line->role == role)
			return true;
	}
	return false;
}

struct probe_line profile_probe_line(const struct profile *profile, const struct spec_line *line)
{
	return (struct probe_line){
		.role = line->role,
		.awaits_end = line->role == ROLE_ROOT && profile_has_role(profile, ROLE_END),
		.name = line->name,
		.kind = line->kind,
		.since_arrival = line->since_arrival,
		.until_written = line->until_written,
		.holder_in_request = line->holder_in_request,
		.holder_is_session = line->holder_is_session,
		.holder_is_timer = line->holder_is_timer,
		.splits_on_change = line->splits_on_change,
	};
}

bool profile_has_keys(const struct profile *profile)
{
	array_each(struct spec_line, line, profile->lines) {
		for (unsigned i = 0; i < line->n_fields; i++) {
			if (field_is_key(line->fields[i].kind))
				return true;
		}
	}
	return false;
}

static bool some_file_matches(const char *glob, const char *const *files)
{
	for (; *files; files++) {
		if (fnmatch(glob, basename(*files), 0) == 0)
			return true;
	}
	return false;
}

static bool match_holds(const char *const *globs, const char *const *files)
{
	for (; *globs; globs++) {
		bool negated = **globs == '!';

		if (some_file_matches(*globs + negated, files) == negated)
			return false;
	}
	return true;
}

bool profile_matches(const struct profile *profile, const char *const *files)
{
	const GPtrArray *matches = profile->details->matches;

	for (unsigned i = 0; i < matches->len; i++) {
		if (match_holds(matches->pdata[i], files))
			return true;
	}
	return false;
}

static const char *word_for(const GPtrArray *states, const char *function)
{
	for (unsigned i = 0; i < states->len; i++) {
		const char *const *words = states->pdata[i];

		for (const char *const *glob = words + 1; *glob; glob++)
			if (fnmatch(*glob, function, 0) == 0)
				return words[0];
	}
	return NULL;
}

const char *profile_frame_state(const struct profile *profile, const char *function)
{
	return word_for(profile->details->states, function);
}

const char *profile_frame_role(const struct profile *profile, const char *function)
{
	return word_for(profile->details->roles, function);
}

const GArray *profile_inspections(const struct profile *profile)
{
	return profile->details->inspections;
}

/* From "--id 1" or "--id=1". */
static const char *option_value(const char *option, const char *const *arguments)
{
	size_t length = strlen(option);

	for (; *arguments; arguments++) {
		if (strncmp(*arguments, option, length) != 0)
			continue;
		if ((*arguments)[length] == '=')
			return *arguments + length + 1;
		if (!(*arguments)[length])
			return arguments[1];
	}
	return NULL;
}

char *profile_instance(const struct profile *profile, const char *const *arguments)
{
	const char **words = profile->details->instance;

	for (unsigned i = 1; words && words[i]; i++) {
		const char *value = option_value(words[i], arguments);

		if (value) {
			size_t prefix = strstr(words[0], "{}") - words[0];
			GString *instance = g_string_new(words[0]);

			/* One option may give "3", and another the whole of "osd.3". */
			if (!strncmp(value, words[0], prefix))
				value += prefix;
			g_string_replace(instance, "{}", value, 1);
			return g_string_free(instance, false);
		}
	}
	return NULL;
}
