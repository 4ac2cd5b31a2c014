/* The lines of a profile file, and SPECs from the command line. */
#include "spec/parser.h"

#define LANGUAGE_VERSION 1

static const char *const role_keywords[] = {
	[ROLE_ROOT] = "root",
	[ROLE_SPAN] = "span",
	[ROLE_MARK] = "mark",
	[ROLE_END] = "end",
};

static bool parse_version(struct parser *parser)
{
	const char *where = scan_next(&parser->scanner);
	uint64_t version;

	if (!scan_number(&parser->scanner, &version))
		return false;
	return version == LANGUAGE_VERSION ||
	       scan_fail(&parser->scanner, where,
			 "this waitspan reads version %d of the language; upgrade it",
			 LANGUAGE_VERSION);
}

/* The rest of the line: one word or more, then NULL. */
static const char **parse_words(struct parser *parser, const char *what)
{
	g_autoptr(GPtrArray) words = g_ptr_array_new();

	do {
		const char *word = scan_word(&parser->scanner, what);

		if (!word)
			return NULL;
		g_ptr_array_add(words, (char *)word);
	} while (!scan_at_line_end(&parser->scanner));
	g_ptr_array_add(words, NULL);
	return profile_keep(parser->profile, words->pdata, words->len * sizeof(char *));
}

static bool parse_match(struct parser *parser)
{
	const char **globs = parse_words(parser, "the name of a program or library");

	if (globs)
		g_ptr_array_add(parser->profile->details->matches, globs);
	return globs;
}

static bool parse_stack_words(struct parser *parser, GPtrArray *list)
{
	const char *where = scan_next(&parser->scanner);
	const char **words = parse_words(parser, "some text, and then functions");

	if (!words)
		return false;
	g_ptr_array_add(list, words);
	return words[1] ||
	       scan_fail(&parser->scanner, where,
			 "expected some text in quotes, and then the functions that show it");
}

static bool parse_state(struct parser *parser)
{
	return parse_stack_words(parser, parser->profile->details->states);
}

static bool parse_role(struct parser *parser)
{
	return parse_stack_words(parser, parser->profile->details->roles);
}

static bool parse_build_id(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;

	do {
		const char *where = scan_next(scanner), *id = scan_word(scanner, "a build id");

		if (!id)
			return false;
		if (strlen(id) % 2 || id[strspn(id, "0123456789abcdefABCDEF")])
			return scan_fail(scanner, where,
					 "expected a build id, as \"readelf -n\" shows it");
		g_ptr_array_add(parser->profile->details->build_ids, (char *)id);
	} while (!scan_at_line_end(scanner));
	return true;
}

static bool is_first(struct parser *parser, const void *earlier)
{
	return !earlier || scan_fail(&parser->scanner, scan_next(&parser->scanner),
				     "the profile has such a line already");
}

static bool parse_service(struct parser *parser)
{
	return is_first(parser, parser->profile->service) &&
	       (parser->profile->service = scan_word(&parser->scanner, "the service's name"));
}

static bool parse_instance(struct parser *parser)
{
	struct profile_details *details = parser->profile->details;
	const char *where = scan_next(&parser->scanner);

	if (!is_first(parser, details->instance) ||
	    !(details->instance = parse_words(parser, "a name and options")))
		return false;
	return (strstr(details->instance[0], "{}") && details->instance[1]) ||
	       scan_fail(&parser->scanner, where,
			 "expected a name with {}, then the options whose value goes there: osd.{} "
			 "-i --id");
}

static bool parse_enum(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;
	const char *name = parse_new_name(parser);

	if (!name)
		return false;

	GHashTable *names = profile_number_names(parser->profile);

	g_hash_table_insert(parser->profile->details->enums, (char *)name, names);
	do {
		const char *where = scan_next(scanner), *text;
		uint64_t number;

		if (!scan_number(scanner, &number) || !scan_expect(scanner, "=") ||
		    !(text = scan_word(scanner, "a name for the number")))
			return false;
		if (!number_names_add(names, number, text))
			return scan_fail(scanner, where, "this number has a name already");
	} while (!scan_at_line_end(scanner));
	return true;
}

static bool parse_redact(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;

	enum sql_dialect dialect = scan_keyword(scanner, "sql")     ? SQL_STANDARD
				   : scan_keyword(scanner, "mysql") ? SQL_MYSQL
								    : SQL_NONE;

	if (!dialect)
		return scan_fail(scanner, scanner->at,
				 "expected \"redact sql ATTRIBUTE\", or mysql");
	do {
		const char *where = scan_next(scanner), *name = scan_name(scanner, ".-");

		if (!name)
			return scan_fail(scanner, where, "expected an attribute's name");
		g_hash_table_insert(parser->profile->details->redacted, (char *)name,
				    (char *)where);
		g_hash_table_insert(parser->profile->details->dialects, (char *)name,
				    GUINT_TO_POINTER(dialect));
	} while (!scan_at_line_end(scanner));
	return true;
}

static bool parse_probe_line(struct parser *parser, unsigned line_number)
{
	struct scanner *scanner = &parser->scanner;
	g_autofree char *origin = g_strdup_printf("%s:%u", scanner->name, line_number);
	struct spec_line line = { .origin = g_string_chunk_insert(scanner->strings, origin) };

	line.fallback = scan_keyword(scanner, "fallback");
	line.tripwire = !line.fallback && scan_keyword(scanner, "tripwire");
	line.optional = scan_keyword(scanner, "optional");
	for (unsigned role = 0; role < G_N_ELEMENTS(role_keywords); role++) {
		line.role = role;
		if (line.tripwire && role != ROLE_ROOT && role != ROLE_END)
			continue;
		if (scan_keyword(scanner, role_keywords[role]))
			return parse_spec(parser, &line);
	}
	if (line.tripwire)
		return scan_fail(scanner, scanner->at, "a tripwire is a root or an end");
	return scan_fail(scanner, scanner->at,
			 "a line starts with root, span, mark, end, optional, fallback, tripwire, "
			 "let, enum, "
			 "learn, inspect, state, role, redact, version, match, build-id, service "
			 "or instance");
}

static bool parse_line(struct parser *parser, unsigned line_number)
{
	static const struct {
		const char *keyword;
		bool (*parse)(struct parser *parser);
	} declarations[] = {
		{ "version", parse_version },   { "match", parse_match },
		{ "build-id", parse_build_id }, { "service", parse_service },
		{ "instance", parse_instance }, { "let", parse_let },
		{ "enum", parse_enum },         { "redact", parse_redact },
		{ "learn", parse_learn },       { "state", parse_state },
		{ "role", parse_role },         { "inspect", parse_inspect },
	};
	struct scanner *scanner = &parser->scanner;

	for (unsigned i = 0; i < G_N_ELEMENTS(declarations); i++) {
		if (scan_keyword(scanner, declarations[i].keyword))
			return declarations[i].parse(parser) &&
			       (scan_at_line_end(scanner) ||
				scan_fail(scanner, scanner->at, "expected the end of the line"));
	}
	return parse_probe_line(parser, line_number);
}

/* A `redact` that names nothing is a typo, and would let the real attribute's literals out. */
static bool apply_redactions(struct parser *parser)
{
	GHashTable *redacted = parser->profile->details->redacted;
	g_autoptr(GHashTable) used = g_hash_table_new(g_str_hash, g_str_equal);
	GHashTable *dialects = parser->profile->details->dialects;
	GHashTableIter names;
	void *name, *where;

	array_each(struct spec_line, line, parser->profile->lines) {
		for (unsigned i = 0; i < line->n_fields; i++) {
			struct spec_field *field = &line->fields[i];

			if (field_is_attribute(field->kind))
				field->redacted = GPOINTER_TO_UINT(
					g_hash_table_lookup(dialects, field->name));
			if (field->redacted)
				g_hash_table_add(used, (char *)field->name);
		}
	}
	/* An inspection's statement becomes that attribute. */
	array_each(struct spec_line, line, parser->profile->details->inspections)
		for (unsigned i = 0; i < line->n_fields; i++)
			if (g_str_equal(line->fields[i].name, "statement")) {
				line->fields[i].redacted = GPOINTER_TO_UINT(
					g_hash_table_lookup(dialects, STATEMENT_ATTRIBUTE));
				g_hash_table_add(used, STATEMENT_ATTRIBUTE);
			}
	for (g_hash_table_iter_init(&names, redacted);
	     g_hash_table_iter_next(&names, &name, &where);) {
		if (!g_hash_table_contains(used, name))
			return scan_fail(&parser->scanner, where, "no line has this attribute");
	}
	return true;
}

static bool set_alternatives_aside(struct parser *parser)
{
	struct profile *profile = parser->profile;
	unsigned kept = 0;

	array_each(struct spec_line, line, profile->lines) {
		if (line->fallback)
			g_array_append_val(profile->details->fallbacks, *line);
		else if (line->tripwire)
			g_array_append_val(profile->details->tripwires, *line);
		else
			*profile_line(profile, kept++) = *line;
	}
	g_array_set_size(profile->lines, kept);
	return kept || scan_fail(&parser->scanner, parser->scanner.text,
				 "the profile has no root, span, mark or end line");
}

static bool parse_lines(struct parser *parser)
{
	struct scanner *scanner = &parser->scanner;

	for (unsigned line_number = 1; *scanner->at;) {
		const char *start = scanner->at;

		if (!scan_at_line_end(scanner) && !parse_line(parser, line_number))
			return false;
		scan_take(scanner, "\n");
		for (; start < scanner->at; start++)
			line_number += *start == '\n';
	}
	return apply_redactions(parser) && set_alternatives_aside(parser);
}

static bool parser_start(struct parser *parser, struct profile *profile, const char *name,
			 const char *text, size_t length, GError **error)
{
	if (length > MAX_PROFILE_BYTES)
		return fail_usage(error, "%s is too long: a profile can have at most %d bytes",
				  name, MAX_PROFILE_BYTES);

	char *clean = scanner_prepare(name, text, length, error);

	if (!clean)
		return false;
	g_ptr_array_add(profile->details->blocks, clean);
	*parser = (struct parser){
		.scanner = { name, clean, clean, profile->details->strings, error },
		.profile = profile,
	};
	return true;
}

static const char *first_comment(const struct scanner *scanner)
{
	const char *start = scanner->text + strspn(scanner->text, " \t\n");

	if (*start != '#')
		return "";
	start += strspn(start, "# \t");
	return g_strchomp(g_string_chunk_insert_len(scanner->strings, start, strcspn(start, "\n")));
}

struct profile *profile_parse(const char *name, const char *text, size_t length, GError **error)
{
	g_autoptr(Profile) profile = profile_new();
	g_autofree char *base_name = g_path_get_basename(name);
	struct parser parser;

	if (!parser_start(&parser, profile, name, text, length, error) || !parse_lines(&parser))
		return NULL;
	profile->name = g_string_chunk_insert(profile->details->strings, base_name);
	profile->summary = first_comment(&parser.scanner);
	return g_steal_pointer(&profile);
}

bool profile_add_spec(struct profile *profile, enum probe_role role, const char *spec,
		      GError **error)
{
	g_autofree char *option = g_strconcat("--", role_keywords[role], NULL);
	struct spec_line line = {
		.role = role,
		.origin = g_string_chunk_insert_const(profile->details->strings, option),
	};
	/* Inside a shell's quotes, a line break is only spacing. */
	g_autofree char *text = g_strdup(spec);
	struct parser parser;

	for (char *c = text; (c = strpbrk(c, "\r\n")); *c = ' ') {
		if (c > text && c[-1] == '\\')
			c[-1] = ' ';
	}
	return parser_start(&parser, profile, line.origin, text, strlen(text), error) &&
	       parse_spec(&parser, &line);
}
