#include "profiles.h"

#include <inttypes.h>

struct profile *parsed(const char *text)
{
	GError *error = NULL;
	struct profile *profile = profile_parse("p", text, strlen(text), &error);

	g_assert_no_error(error);
	return profile;
}

char *expr_text(const struct expr *expr)
{
	GString *text = g_string_new(expr->base == BASE_ARG ? "arg" : NULL);

	if (expr->base == BASE_SYMBOL)
		g_string_append_printf(text, "&%s", expr->symbol);
	else if (expr->base == BASE_RET)
		g_string_append(text, "ret");
	else
		g_string_append_printf(text, "%" PRId64, (int64_t)expr->number);
	for (const struct expr_step *step = expr->steps; step < expr->steps + expr->n_steps;
	     step++) {
		if (step->kind == STEP_ADD)
			g_string_append_printf(text, " %+" PRId64, step->offset);
		else if (step->kind == STEP_MEMBER)
			g_string_append_printf(text, " ->%s", step->member);
		else
			g_string_append_printf(text, step->kind == STEP_CAST ? " (%c%d)" : " %c%d",
					       step->is_signed ? 'i' : 'u', step->size * 8);
	}
	return g_string_free(g_string_append(text, expr->is_text ? " str" : ""), false);
}

static void append_expr(GString *text, const struct expr *expr)
{
	g_autofree char *steps = expr_text(expr);

	g_string_append_printf(text, "[%s]", steps);
}

char *profile_text(const struct profile *profile)
{
	static const char *const roles[] = { "root", "span", "mark", "end" };
	static const char *const comparisons[] = { "==", "!=", "<", ">" };
	static const char *const kinds[] = { "attr.", "to.", "from.",  "send.",      "recv.",
					     "trace", "id",  "parent", "traceparent" };
	GString *text = g_string_new(NULL);

	array_each(struct spec_line, line, profile->lines) {
		g_string_append_printf(text, "%s %s", roles[line->role], line->function);
		for (unsigned i = 0; i < line->n_conditions; i++) {
			const struct spec_condition *condition = &line->conditions[i];

			append_expr(g_string_append(text, " if="), &condition->expr);
			g_string_append_printf(text, "%s%" PRId64,
					       comparisons[condition->comparison],
					       (int64_t)condition->operand);
		}
		for (unsigned i = 0; i < line->n_fields; i++) {
			const struct spec_field *field = &line->fields[i];

			g_string_append_printf(text, " %s%s=", kinds[field->kind], field->name);
			for (unsigned j = 0; j < field->n_exprs; j++)
				append_expr(text, &field->exprs[j]);
		}
		g_string_append_c(text, '\n');
	}
	return g_string_free(text, false);
}
