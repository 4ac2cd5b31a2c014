/* What is left of a profile on a build whose structures may be laid out differently. */
#include "spec/parser.h"

struct porting {
	struct profile *result;
	members_resolve_fn *resolves;
	void *context;
	unsigned lines_lost, attributes_lost;
};

bool profile_offsets_hold(const struct profile *profile, const char *build_id)
{
	const GPtrArray *known = profile->details->build_ids;

	for (unsigned i = 0; build_id && i < known->len; i++) {
		if (g_ascii_strcasecmp(known->pdata[i], build_id) == 0)
			return true;
	}
	return !known->len;
}

static bool port_expr(struct porting *porting, const struct spec_line *line, struct expr *expr)
{
	if (expr_has_step(expr, STEP_ADD)) {
		bool is_text = expr->is_text, is_counted = expr->is_counted;

		if (!expr->by_name)
			return false;
		*expr = *expr->by_name;
		expr->is_text = is_text;
		expr->is_counted = is_counted;
	}
	return !expr_has_step(expr, STEP_MEMBER) ||
	       (porting->resolves && porting->resolves(line, expr, porting->context));
}

static bool port_field(struct porting *porting, const struct spec_line *line,
		       struct spec_field *field)
{
	/* What is left has no `inspect` lines: a wrong offset there would name a wrong holder. */
	if (field->kind == FIELD_INSPECT)
		return false;
	field->exprs =
		profile_keep(porting->result, field->exprs, field->n_exprs * sizeof(struct expr));
	for (unsigned i = 0; i < field->n_exprs; i++) {
		if (!port_expr(porting, line, &field->exprs[i]))
			return false;
	}
	return true;
}

/* A line can do without an attribute. Without a condition, key or id it would mean something else.
 */
static bool port_line(struct porting *porting, const struct spec_line *original)
{
	struct profile *result = porting->result;
	struct spec_line line = *original;

	line.conditions =
		profile_keep(result, line.conditions, line.n_conditions * sizeof(*line.conditions));
	for (unsigned i = 0; i < line.n_conditions; i++) {
		struct spec_condition *condition = &line.conditions[i];
		struct expr *other =
			condition->other ? profile_keep(result, condition->other, sizeof(*other))
					 : NULL;

		condition->other = other;
		if (!port_expr(porting, original, &condition->expr) ||
		    (other && !port_expr(porting, original, other)))
			return false;
	}
	line.fields = profile_keep(result, line.fields, line.n_fields * sizeof(*line.fields));
	line.n_fields = 0;
	for (unsigned i = 0; i < original->n_fields; i++) {
		struct spec_field field = original->fields[i];

		if (port_field(porting, original, &field))
			line.fields[line.n_fields++] = field;
		else if (!field_is_label(field.kind))
			return false;
	}
	porting->attributes_lost += original->n_fields - line.n_fields;
	g_array_append_val(result->lines, line);
	return true;
}

static void port_lines(struct porting *porting, const GArray *lines)
{
	array_each(struct spec_line, line, lines)
		porting->lines_lost += !port_line(porting, line) && !line->optional;
}

static char *describe_loss(const struct porting *porting, const struct profile *profile,
			   bool falls_back)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "profile %s does not know this build's structure offsets, so it ",
			profile->name);
	if (falls_back)
		g_string_append(text, "traces only the calls that need none");
	else if (porting->lines_lost)
		g_string_append_printf(text, "leaves out %u of its %u lines", porting->lines_lost,
				       profile->lines->len);
	else
		g_string_append(text, "leaves out some attributes");
	g_string_append(text,
			"\n  install the build's debug symbols, or check the offsets in a copy of "
			"the profile and add the build id");
	return g_string_free(text, false);
}

struct profile *profile_without_offsets(const struct profile *profile, members_resolve_fn *resolves,
					void *context, char **notice)
{
	const struct profile_details *details = profile->details;
	struct profile *result = profile_new();
	struct porting porting = { result, resolves, context, 0, 0 };

	result->name = profile->name;
	result->summary = profile->summary;
	result->service = profile->service;
	result->built_in = profile->built_in;
	result->details->instance = details->instance;
	g_ptr_array_extend(result->details->matches, details->matches, NULL, NULL);
	port_lines(&porting, profile->lines);

	/* Half a chain of keys gives wrong paths, so the fallback lines replace all the others. */
	bool falls_back = porting.lines_lost && details->fallbacks->len;

	*notice = porting.lines_lost || porting.attributes_lost
			  ? describe_loss(&porting, profile, falls_back)
			  : NULL;
	if (falls_back) {
		g_array_set_size(result->lines, 0);
		port_lines(&porting, details->fallbacks);
	}
	return result;
}
