/* A SPEC: what to probe, then its fields. */
#include "spec/parser.h"

#define USDT_PREFIX "usdt:"

/* A line while its fields are being read. */
struct draft {
	struct spec_line *line;
	struct spec_condition conditions[MAX_LINE_CONDITIONS];
	struct spec_field fields[MAX_LINE_FIELDS];
};

static const char *const field_keywords[] = {
	[FIELD_ATTR] = "attr",
	[FIELD_TO] = "to",
	[FIELD_FROM] = "from",
	[FIELD_SEND] = "send",
	[FIELD_RECV] = "recv",
	[FIELD_TRACE] = "trace",
	[FIELD_ID] = "id",
	[FIELD_PARENT] = "parent",
	[FIELD_TRACEPARENT] = "traceparent",
	[FIELD_PEER] = "peer",
	[FIELD_ROOT_ATTR] = "root",
	[FIELD_TEXT] = "text",
	[FIELD_TITLE] = "title",
	[FIELD_STATE] = "state",
	[FIELD_IDLE] = "idle",
	[FIELD_INSPECT] = "inspect",
	[FIELD_RENAME] = "rename",
	[FIELD_ERROR] = "error",
	[FIELD_NEXT] = "next",
};

/* The first colon that is neither half of "::" nor inside "[abi:cxx11]". */
static const char *single_colon(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (*c == '[' && strncmp(c, "[abi:", 5) == 0)
			c += 4;
		else if (*c == ':' && c[1] == ':')
			c++;
		else if (*c == ':')
			return c;
	}
	return NULL;
}

static bool is_usdt(const char *text)
{
	return g_ascii_strncasecmp(text, USDT_PREFIX, strlen(USDT_PREFIX)) == 0 &&
	       text[strlen(USDT_PREFIX)] != ':';
}

/* Returns what is wrong, or NULL. */
static const char *set_target(struct spec_line *line, const char *word, GStringChunk *strings)
{
	const char *colon = single_colon(word);

	if (strchr(word, '=') && !strstr(word, "operator"))
		return "expected a function before the fields";
	if (colon && !is_usdt(word)) {
		line->file = g_string_chunk_insert_len(strings, word, colon - word);
		word = colon + 1;
		if (!*line->file || !*word)
			return "expected FILE:FUNCTION, with no space around the colon";
	}
	line->function = word;
	if (is_usdt(word)) {
		word += strlen(USDT_PREFIX);
		colon = strchr(word, ':');
		if (!colon || !colon[1])
			return "expected usdt:PROVIDER:NAME";
		line->target = TARGET_USDT;
		line->provider = g_string_chunk_insert_len(strings, word, colon - word);
		line->function = colon + 1;
	} else if (g_ascii_isdigit(*word)) {
		line->target = TARGET_ADDRESS;
		if (g_ascii_strncasecmp(word, "0x", 2) != 0 ||
		    !g_ascii_string_to_unsigned(word + 2, 16, 0, UINT64_MAX, &line->address, NULL))
			return "expected an address in hexadecimal, like 0x4a10";
	}
	return NULL;
}

static bool add_condition(struct parser *parser, struct draft *draft, bool is_assumed)
{
	struct scanner *scanner = &parser->scanner;

	if (!scan_expect(scanner, "="))
		return false;

	const char *where = scan_next(scanner);

	if (draft->line->n_conditions == MAX_LINE_CONDITIONS)
		return scan_fail(scanner, where, "a line can have at most %d conditions",
				 MAX_LINE_CONDITIONS);

	struct spec_condition *condition = &draft->conditions[draft->line->n_conditions++];

	if (!parse_condition(parser, condition))
		return false;
	if (is_assumed)
		condition->assumption =
			g_string_chunk_insert_len(scanner->strings, where, strcspn(where, " \t\n"));
	return true;
}

/* Beside an expression, an attribute can be "text" or ENUM(EXPR): both are names for a number. */
unsigned parse_attribute_value(struct parser *parser, struct spec_field *field)
{
	struct scanner *scanner = &parser->scanner;
	const char *start = scan_next(scanner);

	if (*start == '"' || *start == '\'') {
		const char *text = scan_word(scanner, "some text");

		field->exprs[0] = (struct expr){ .base = BASE_NUMBER };
		field->names = profile_number_names(parser->profile);
		return text && number_names_add(field->names, 0, text);
	}

	const char *name = scan_name(scanner, "") ?: "";

	if (!g_ascii_strcasecmp(name, "instance") &&
	    !g_hash_table_contains(parser->profile->details->lets, name) &&
	    !g_hash_table_contains(parser->profile->details->enums, name)) {
		field->exprs[0] = (struct expr){ .base = BASE_INSTANCE };
		return 1;
	}
	field->names = g_hash_table_lookup(parser->profile->details->enums, name);
	if (!field->names) {
		scanner->at = start;
		return parse_exprs(parser, field->exprs);
	}

	unsigned count = scan_expect(scanner, "(") ? parse_exprs(parser, field->exprs) : 0;

	return count && scan_expect(scanner, ")") ? count : 0;
}

static const char *value_problem(const struct spec_line *line, const struct spec_field *field)
{
	bool may_be_text = field_is_attribute(field->kind) || field->kind == FIELD_TRACEPARENT;

	if ((may_be_text || field->kind == FIELD_PEER || field->kind == FIELD_INSPECT) &&
	    field->n_exprs > 1)
		return "expected one value, not a list";
	for (const struct expr *expr = field->exprs; expr < field->exprs + field->n_exprs; expr++) {
		if (expr->is_text && (!may_be_text || field->names))
			return "expected a number, and str() gives text";
		if (expr->base != BASE_RET)
			continue;
		if (line->is_point)
			return "this line probes one point, so it has no ret";
		if (!field_is_attribute(field->kind) && field->kind != FIELD_TO &&
		    field->kind != FIELD_SEND)
			return "this field is needed at the call's entry, before ret is known";
	}
	return NULL;
}

static bool takes_name(enum field_kind kind)
{
	return field_is_attribute(kind) || field_is_key(kind) || kind == FIELD_PEER ||
	       kind == FIELD_TEXT || kind == FIELD_INSPECT;
}

static const char *name_problem(const struct draft *draft, const struct spec_field *field)
{
	if (!takes_name(field->kind) && field->kind < FIELD_STATE && draft->line->role != ROLE_ROOT)
		return "only a root can have this field";
	if ((field_is_attribute(field->kind) || field->kind == FIELD_TEXT) &&
	    g_str_has_prefix(field->name, "waitspan."))
		return "attributes that start with \"waitspan.\" are reserved";
	if (draft->line->n_fields == MAX_LINE_FIELDS)
		return "a line can have at most " G_STRINGIFY(MAX_LINE_FIELDS) " fields";
	for (unsigned i = 0; i < draft->line->n_fields && !field_is_key(field->kind); i++) {
		if (draft->fields[i].kind == field->kind &&
		    !g_strcmp0(draft->fields[i].name, field->name))
			return "the line has this field already";
	}
	return NULL;
}

/* Lists of different lengths never match, which would only show as requests that fall apart. */
static bool check_key_size(struct parser *parser, const char *where, const struct spec_field *field)
{
	GHashTable *sizes = parser->profile->details->key_sizes;
	unsigned size = GPOINTER_TO_UINT(g_hash_table_lookup(sizes, field->name));

	if (size && size != field->n_exprs)
		return scan_fail(&parser->scanner, where,
				 "the key \"%s\" is a list of %u here, but of %u before",
				 field->name, field->n_exprs, size);
	g_hash_table_insert(sizes, (char *)field->name, GUINT_TO_POINTER(field->n_exprs));
	return true;
}

static bool parse_value_field(struct parser *parser, struct draft *draft, enum field_kind kind,
			      const char *start)
{
	struct scanner *scanner = &parser->scanner;
	struct expr exprs[MAX_FIELD_EXPRS];
	struct spec_field field = {
		.kind = kind, .name = "", .exprs = exprs, .profile = parser->profile
	};
	const char *problem;

	if (takes_name(kind) &&
	    !(scan_take(scanner, ".") && (field.name = scan_name(scanner, ".-"))))
		return scan_fail(scanner, start, "expected %s.NAME=", field_keywords[kind]);
	if ((problem = name_problem(draft, &field)))
		return scan_fail(scanner, start, "%s", problem);
	if (!scan_expect(scanner, "="))
		return false;

	const char *value = scan_next(scanner);

	if (field_is_template(kind)) {
		field.exprs = NULL;
		field.text = scan_word(scanner, "some text");
		draft->fields[draft->line->n_fields++] = field;
		return field.text;
	}
	field.n_exprs = field_is_attribute(kind) ? parse_attribute_value(parser, &field)
						 : parse_exprs(parser, exprs);
	if (!field.n_exprs || (field_is_key(kind) && !check_key_size(parser, value, &field)))
		return false;
	if ((problem = value_problem(draft->line, &field)))
		return scan_fail(scanner, value, "%s", problem);
	exprs->is_text |= kind == FIELD_TRACEPARENT;
	field.exprs = profile_keep(parser->profile, exprs, field.n_exprs * sizeof(*exprs));
	draft->fields[draft->line->n_fields++] = field;
	return true;
}

static bool parse_timed(struct scanner *scanner, struct spec_line *line, const char *start)
{
	if (line->role != ROLE_ROOT || line->n_fields)
		return scan_fail(
			scanner, start,
			"timed=no belongs on a root, before its values; an untimed span is a mark");
	line->is_point = true;
	return scan_expect(scanner, "=") && (scan_keyword(scanner, "no") ||
					     scan_fail(scanner, scan_next(scanner), "expected no"));
}

/* `since=arrival` or `until=written`, after its first word. */
static bool parse_bound(struct scanner *scanner, const struct spec_line *line, const char *start,
			const char *word, bool *is_set)
{
	if (line->role != ROLE_ROOT)
		return scan_fail(scanner, start, "only a root can have this field");
	*is_set = true;
	return scan_expect(scanner, "=") &&
	       (scan_keyword(scanner, word) ||
		scan_fail(scanner, scan_next(scanner), "expected %s", word));
}

static bool parse_held(struct scanner *scanner, struct spec_line *line, const char *start)
{
	if (!scan_expect(scanner, "="))
		return false;
	if (scan_keyword(scanner, "by_session"))
		line->holder_is_session = true;
	else if (scan_keyword(scanner, "in_request"))
		line->holder_in_request = true;
	else if (scan_keyword(scanner, "by_timer"))
		line->holder_is_timer = true;
	else
		return scan_fail(scanner, scan_next(scanner),
				 "expected in_request, by_session or by_timer");
	return line->role == ROLE_SPAN || (line->role == ROLE_MARK && line->holder_is_session) ||
	       scan_fail(scanner, start, "only a span can have this field");
}

static bool parse_kind(struct scanner *scanner, struct spec_line *line, const char *start)
{
	if (line->kind != REQUEST_CLIENT)
		return scan_fail(scanner, start, "the line has a kind already");
	if (!scan_expect(scanner, "="))
		return false;
	if (scan_keyword(scanner, "long_poll"))
		line->kind = REQUEST_LONG_POLL;
	else if (scan_keyword(scanner, "background"))
		line->kind = REQUEST_BACKGROUND;
	else if (line->role == ROLE_MARK && scan_keyword(scanner, "let_go"))
		line->kind = REQUEST_LET_GO;
	else
		return scan_fail(scanner, scan_next(scanner),
				 "expected long_poll or background; or on a mark, let_go");
	return true;
}

static bool parse_field(struct parser *parser, struct draft *draft)
{
	struct scanner *scanner = &parser->scanner;
	const char *start = scan_next(scanner);

	if (scan_keyword(scanner, "if"))
		return add_condition(parser, draft, false);
	if (scan_keyword(scanner, "assume"))
		return add_condition(parser, draft, true);
	if (scan_keyword(scanner, "takes"))
		return scan_expect(scanner, "=") &&
		       (draft->line->takes = scan_word(scanner, "a glob for the parameters"));
	if (scan_keyword(scanner, "timed"))
		return parse_timed(scanner, draft->line, start);
	if (scan_keyword(scanner, "since"))
		return parse_bound(scanner, draft->line, start, "arrival",
				   &draft->line->since_arrival);
	if (scan_keyword(scanner, "until"))
		return parse_bound(scanner, draft->line, start, "written",
				   &draft->line->until_written);
	if (scan_keyword(scanner, "split"))
		return parse_bound(scanner, draft->line, start, "on_change",
				   &draft->line->splits_on_change);
	if (scan_keyword(scanner, "held"))
		return parse_held(scanner, draft->line, start);
	if (scan_keyword(scanner, "kind"))
		return parse_kind(scanner, draft->line, start);
	if (scan_keyword(scanner, "name")) {
		if (draft->line->name)
			return scan_fail(scanner, start, "the line has a name already");
		return scan_expect(scanner, "=") &&
		       (draft->line->name = scan_word(scanner, "a name"));
	}
	for (unsigned kind = 0; kind < G_N_ELEMENTS(field_keywords); kind++) {
		if (scan_keyword(scanner, field_keywords[kind]))
			return parse_value_field(parser, draft, kind, start);
	}
	return scan_fail(scanner, start,
			 "expected a field, such as attr.NAME=, if=, name=, to.KEY= or from.KEY=; "
			 "quote a name with spaces");
}

bool parse_spec(struct parser *parser, struct spec_line *line)
{
	struct scanner *scanner = &parser->scanner;
	struct profile *profile = parser->profile;
	const char *start = scan_next(scanner), *word = scan_word(scanner, "a function");
	struct draft draft = { .line = line };

	if (!word)
		return false;

	const char *problem = set_target(line, word, scanner->strings);

	if (problem)
		return scan_fail(scanner, start, "%s", problem);
	if (profile->lines->len == MAX_PROFILE_LINES)
		return scan_fail(scanner, start, "a profile can have at most %d probe lines",
				 MAX_PROFILE_LINES);
	line->is_point =
		line->role == ROLE_MARK || line->role == ROLE_END || line->target == TARGET_USDT;
	while (!scan_at_line_end(scanner)) {
		if (!parse_field(parser, &draft))
			return false;
	}
	line->conditions = profile_keep(profile, draft.conditions,
					line->n_conditions * sizeof(*line->conditions));
	line->fields = profile_keep(profile, draft.fields, line->n_fields * sizeof(*line->fields));
	g_array_append_val(profile->lines, *line);
	return true;
}
