/* `inspect NAME [if=CONDITION]... FINDING=VALUE...`: what to read of a thread that waits. */
#include "spec/parser.h"

static const char *const findings[] = {
	"session", "statement", "state", "holder", "holder_in_transaction", "awaited", "still_held"
};

static bool parse_finding(struct parser *parser, struct spec_field *field)
{
	struct scanner *scanner = &parser->scanner;
	const char *where = scan_next(scanner);
	struct expr exprs[MAX_FIELD_EXPRS];

	*field = (struct spec_field){ FIELD_ATTR, .exprs = exprs };
	for (size_t i = 0; i < G_N_ELEMENTS(findings) && !field->name; i++)
		field->name = scan_keyword(scanner, findings[i]) ? findings[i] : NULL;
	field->n_exprs =
		field->name && scan_expect(scanner, "=") ? parse_attribute_value(parser, field) : 0;
	field->exprs = profile_keep(parser->profile, exprs, field->n_exprs * sizeof(*exprs));
	if (!field->name)
		return scan_fail(scanner, where,
				 "expected if=, session=, statement=, state=, holder=, "
				 "holder_in_transaction=, still_held= or awaited=");
	return field->n_exprs == 1 ||
	       (field->n_exprs && scan_fail(scanner, where, "expected one value, not a list"));
}

bool parse_inspect(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	struct spec_condition conditions[MAX_LINE_CONDITIONS];
	struct spec_field fields[G_N_ELEMENTS(findings)];
	struct spec_line line = { .function = scan_name(scanner, "") };
	GArray *all = parser->profile->details->inspections;

	if (!line.function || all->len == MAX_PROFILE_LINES)
		return scan_fail(scanner, scanner->at,
				 "expected a name, for one of at most %d such lines",
				 MAX_PROFILE_LINES);
	parser->is_inspecting = true;
	do {
		if (line.n_fields == G_N_ELEMENTS(fields))
			return scan_fail(scanner, scan_next(scanner),
					 "the line has too many fields");
		if (line.n_conditions < MAX_LINE_CONDITIONS && scan_keyword(scanner, "if")
			    ? !scan_expect(scanner, "=") ||
				      !parse_condition(parser, &conditions[line.n_conditions++])
			    : !parse_finding(parser, &fields[line.n_fields++]))
			return false;
	} while (!scan_at_line_end(scanner));
	parser->is_inspecting = false;
	line.conditions =
		profile_keep(parser->profile, conditions, line.n_conditions * sizeof(*conditions));
	line.fields = profile_keep(parser->profile, fields, line.n_fields * sizeof(*fields));
	g_array_append_val(all, line);
	return true;
}
