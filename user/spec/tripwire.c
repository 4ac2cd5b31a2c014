/* The least of a profile that shows each request's start and end. */
#include "spec/parser.h"

static bool bounds_requests(const struct spec_line *line)
{
	return line->role == ROLE_ROOT || line->role == ROLE_END;
}

static bool is_taken_by_an_end(const struct profile *profile, const struct spec_field *key)
{
	array_each(const struct spec_line, line, profile->lines)
		for (unsigned i = 0; line->role == ROLE_END && i < line->n_fields; i++)
			if (line->fields[i].kind == FIELD_FROM &&
			    g_str_equal(line->fields[i].name, key->name))
				return true;
	return false;
}

/* The key by which an end finds a request that this root began; or NULL. */
static const struct spec_field *ending_key(const struct profile *profile,
					   const struct spec_line *root)
{
	for (const struct spec_field *field = root->fields; field < root->fields + root->n_fields;
	     field++)
		if (field->kind == FIELD_TO && !field_uses(field, BASE_RET) &&
		    is_taken_by_an_end(profile, field))
			return field;
	return NULL;
}

/* Where requests pass through queues, the lines between a root and its end may be needed too. */
static bool roots_lead_to_ends(const struct profile *profile)
{
	if (!profile_has_keys(profile))
		return true;
	array_each(const struct spec_line, line, profile->lines)
		if (line->role == ROLE_ROOT && !ending_key(profile, line))
			return false;
	return true;
}

static struct spec_line stripped(struct profile *profile, const struct spec_line *original)
{
	const struct spec_field *key = ending_key(profile, original);
	struct spec_line line = *original;

	line.fields = profile_keep(profile, line.fields, line.n_fields * sizeof(*line.fields));
	line.n_fields = 0;
	for (unsigned i = 0; original->fields && i < original->n_fields; i++) {
		const struct spec_field *field = &original->fields[i];

		if (line.role == ROLE_ROOT ? key && field == key : field->kind == FIELD_FROM)
			line.fields[line.n_fields++] = *field;
	}
	line.is_point |= profile_has_role(profile, ROLE_END);
	return line;
}

bool profile_reduce_to_tripwire(struct profile *profile)
{
	struct profile_details *details = profile->details;
	GArray *kept = g_array_new(false, false, sizeof(struct spec_line));

	if (details->tripwires->len) {
		g_array_set_size(profile->lines, 0);
		g_array_append_vals(profile->lines, details->tripwires->data,
				    details->tripwires->len);
	}
	if (profile_has_role(profile, ROLE_ROOT) && roots_lead_to_ends(profile))
		array_each(const struct spec_line, line, profile->lines)
			if (bounds_requests(line))
				g_array_append_vals(
					kept, (struct spec_line[]){ stripped(profile, line) }, 1);
	g_array_unref(profile->lines);
	profile->lines = kept;
	g_array_set_size(details->fallbacks, 0);
	g_array_set_size(details->inspections, 0);
	return kept->len;
}
