/*
 * list    = choice {"," choice}
 * choice  = sum ["or" sum]
 * sum     = operand {"+" NUMBER | "-" NUMBER | "+" LEARNED | "->" MEMBER}
 * operand = argN | ret | NUMBER | "&" SYMBOL | "(" TYPE ")" operand | "(" choice ")"
 *         | TYPE "(" choice ")" | "str(" choice ")" | LET | LET "(" choice ")"
 *         | "counted_str(" choice ")" | "past(" choice ")" | "unwrap(" choice "," GLOB ")" | it
 *
 * A `let` may stand for a list, so every rule yields one.
 */
#include "spec/parser.h"
#include "spec/term.h"

#define MAX_DEPTH 32
#define MAX_LETS 1024

struct terms {
	unsigned count;
	struct term items[MAX_FIELD_EXPRS];
};

struct let {
	bool has_parameter;
	struct terms body;
};

static bool parse_choice(struct parser *parser, struct terms *terms);
static bool parse_operand(struct parser *parser, struct terms *terms);

static bool check(struct parser *parser, const char *where, const char *problem)
{
	return !problem || scan_fail(&parser->scanner, where, "%s", problem);
}

static bool is_single(struct parser *parser, const char *where, const struct terms *terms)
{
	return check(parser, where, terms->count == 1 ? NULL : "expected one value, not a list");
}

static bool add_step(struct parser *parser, const char *where, struct terms *terms,
		     struct expr_step step)
{
	return is_single(parser, where, terms) &&
	       check(parser, where, term_add_step(terms->items, step));
}

static bool take_type(struct scanner *scanner, struct expr_step *step)
{
	static const char *const types[] = { "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64" };

	for (unsigned i = 0; i < G_N_ELEMENTS(types); i++) {
		if (scan_keyword(scanner, types[i])) {
			step->size = 1 << i / 2;
			step->is_signed = i % 2;
			return true;
		}
	}
	return false;
}

static bool take_register(struct scanner *scanner, struct expr *base)
{
	for (char n = 0; n < MAX_EXPR_ARGS; n++) {
		if (scan_keyword(scanner, (char[]){ 'a', 'r', 'g', '0' + n, 0 })) {
			*base = (struct expr){ .base = BASE_ARG, .number = n };
			return true;
		}
	}
	*base = (struct expr){ .base = BASE_RET };
	return scan_keyword(scanner, "ret");
}

static bool parse_argument(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;
	const char *where = scan_next(scanner);

	return scan_expect(scanner, "(") && parse_choice(parser, terms) &&
	       is_single(parser, where, terms) && scan_expect(scanner, ")");
}

/* After "unwrap". */
static bool parse_unwrap(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;
	const char *where = scan_next(scanner);

	if (!scan_expect(scanner, "(") || !parse_choice(parser, terms) ||
	    !scan_expect(scanner, ","))
		return false;

	const char *start = scan_next(scanner);
	const char *end = *start == '"' ? strpbrk(start + 1, "\"\n") : NULL;

	if (!end || *end != '"')
		return scan_fail(scanner, start,
				 "expected a glob for the parameters, in double quotes");
	scanner->at = end + 1;

	struct expr_step step = { STEP_UNWRAP,
				  .member = g_string_chunk_insert_len(scanner->strings, start + 1,
								      end - start - 1) };

	return add_step(parser, where, terms, step) && scan_expect(scanner, ")");
}

/* These came after version 1, whose profiles may have a `let` of the same name. */
static bool parse_later_builtin(struct parser *parser, const char *name, const char *where,
				struct terms *terms)
{
	if (!g_ascii_strcasecmp(name, "past"))
		return parse_argument(parser, terms) &&
		       add_step(parser, where, terms, (struct expr_step){ .kind = STEP_PAST });
	if (!g_ascii_strcasecmp(name, "counted_str"))
		return parse_argument(parser, terms) &&
		       check(parser, where, term_make_text(terms->items, true));
	if (!g_ascii_strcasecmp(name, "unwrap"))
		return parse_unwrap(parser, terms);
	if (parser->is_learning && !g_ascii_strcasecmp(name, "it")) {
		terms->items[0] = term_from_base((struct expr){ .base = BASE_SLOT });
		return true;
	}
	if (parser->is_learning && !g_ascii_strcasecmp(name, "base")) {
		terms->items[0] = term_from_base((struct expr){ .base = BASE_SEARCHED });
		return true;
	}
	if (g_hash_table_contains(parser->profile->details->learned, name))
		return scan_fail(&parser->scanner, where,
				 "a learned offset is added to an address: arg0+%s", name);
	return scan_fail(
		&parser->scanner, where,
		"unknown name \"%s\"; there are arg0 to arg5, ret, u8() to u64(), "
		"i8() to i64(), str(), counted_str(), past(), unwrap(), and the lets above",
		name);
}

static bool parse_name(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;
	const char *where = scan_next(scanner), *name = scan_name(scanner, "");

	if (!name)
		return scan_fail(scanner, where, "expected a value, like arg0 or u32(arg1+8)");
	if (g_strcmp0(name, parser->parameter) == 0) {
		terms->items[0] = (struct term){ .from_parameter = true };
		return true;
	}

	const struct let *let = g_hash_table_lookup(parser->profile->details->lets, name);

	if (!let && g_hash_table_contains(parser->profile->details->enums, name))
		return scan_fail(scanner, where, "an enum can only be an attribute's whole value");
	if (!let)
		return parse_later_builtin(parser, name, where, terms);
	if (let->has_parameter && !parse_argument(parser, terms))
		return false;

	struct term argument = terms->items[0];

	*terms = let->body;
	for (unsigned i = 0; i < terms->count; i++) {
		if (!check(parser, where, term_apply(&terms->items[i], &argument)))
			return false;
	}
	return true;
}

/* After the opening parenthesis. */
static bool parse_cast_or_group(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;
	struct expr_step cast = { .kind = STEP_CAST };
	const char *where = scan_next(scanner);

	if (take_type(scanner, &cast) && scan_take(scanner, ")"))
		return parse_operand(parser, terms) && add_step(parser, where, terms, cast);
	scanner->at = where;
	return parse_choice(parser, terms) && scan_expect(scanner, ")");
}

static bool parse_primary(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;
	struct expr_step load = { .kind = STEP_LOAD };
	struct expr base = { .base = BASE_NUMBER };
	const char *where = scan_next(scanner);

	if (scan_take(scanner, "("))
		return parse_cast_or_group(parser, terms);
	if (take_type(scanner, &load))
		return parse_argument(parser, terms) && add_step(parser, where, terms, load);
	if (scan_keyword(scanner, "str"))
		return parse_argument(parser, terms) &&
		       check(parser, where, term_make_text(terms->items, false));

	if (scan_at_number(scanner)) {
		if (!scan_number(scanner, &base.number))
			return false;
	} else if (scan_take(scanner, "&")) {
		base = (struct expr){ .base = BASE_SYMBOL, .symbol = scan_name(scanner, ":.$") };
		if (!base.symbol)
			return scan_fail(scanner, scanner->at, "expected a symbol after \"&\"");
	} else if (!take_register(scanner, &base)) {
		return parse_name(parser, terms);
	}
	terms->items[0] = term_from_base(base);
	return true;
}

/* As in C, "->" binds more tightly than a cast. */
static bool parse_operand(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;

	if (++parser->depth > MAX_DEPTH)
		return scan_fail(scanner, scanner->at, "nested more than %d deep", MAX_DEPTH);
	*terms = (struct terms){ .count = 1 };
	if (!parse_primary(parser, terms))
		return false;
	parser->depth--;

	for (const char *where; where = scan_next(scanner), scan_take(scanner, "->");) {
		struct expr_step step = { .kind = STEP_MEMBER, .member = scan_name(scanner, ".") };

		if (!step.member || g_str_has_suffix(step.member, ".") || strstr(step.member, ".."))
			return scan_fail(scanner, where, "expected a member, like ->header.tid");
		if (!add_step(parser, where, terms, step))
			return false;
	}
	return true;
}

/* After "offset_in". */
static bool parse_accessor(struct parser *parser, const char *where, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;

	if (!scan_expect(scanner, "("))
		return false;

	struct expr_step step = { STEP_ACCESSOR, .member = scan_name(scanner, ":.$") };

	return (step.member || scan_fail(scanner, scanner->at, "expected a function's symbol")) &&
	       add_step(parser, where, terms, step) && scan_expect(scanner, ")");
}

static bool parse_sum(struct parser *parser, struct terms *terms)
{
	struct scanner *scanner = &parser->scanner;

	if (!parse_operand(parser, terms))
		return false;
	for (const char *sign; sign = scan_next(scanner), *sign == '+' || *sign == '-';) {
		uint64_t number;

		scanner->at++;

		const char *after = scanner->at,
			   *name = *sign == '+' ? scan_name(scanner, "") : NULL;
		const struct learned_offset *learned =
			name ? g_hash_table_lookup(parser->profile->details->learned, name) : NULL;

		if (learned) {
			if (!add_step(parser, sign, terms,
				      (struct expr_step){ STEP_LEARNED, .learned = learned }))
				return false;
			continue;
		}
		if (name && !g_ascii_strcasecmp(name, "offset_in")) {
			if (!parse_accessor(parser, sign, terms))
				return false;
			continue;
		}
		scanner->at = after;
		if (!scan_number(scanner, &number))
			return false;

		struct expr_step step = { STEP_ADD, .offset = *sign == '+' ? number : -number };

		if (!add_step(parser, sign, terms, step))
			return false;
	}
	return true;
}

static bool parse_choice(struct parser *parser, struct terms *terms)
{
	if (!parse_sum(parser, terms))
		return false;

	const char *where = scan_next(&parser->scanner);
	struct terms alternative;

	if (!scan_keyword(&parser->scanner, "or"))
		return true;
	return is_single(parser, where, terms) && parse_sum(parser, &alternative) &&
	       is_single(parser, where, &alternative) &&
	       check(parser, where, term_add_alternative(terms->items, alternative.items));
}

static bool parse_list(struct parser *parser, struct terms *list)
{
	list->count = 0;
	do {
		const char *where = scan_next(&parser->scanner);
		struct terms terms;

		if (!parse_choice(parser, &terms))
			return false;
		if (list->count + terms.count > MAX_FIELD_EXPRS)
			return scan_fail(&parser->scanner, where,
					 "a list can have at most %d values", MAX_FIELD_EXPRS);
		for (unsigned i = 0; i < terms.count; i++)
			list->items[list->count++] = terms.items[i];
	} while (scan_take(&parser->scanner, ","));
	return true;
}

static bool needs_inspection(const struct expr *expr)
{
	for (const struct expr_step *step = expr->steps; step < expr->steps + expr->n_steps; step++)
		if (step->kind == STEP_LEARNED &&
		    (step->learned->is_deep || step->learned->is_list || step->learned->within))
			return true;
	return false;
}

unsigned parse_exprs(struct parser *parser, struct expr exprs[MAX_FIELD_EXPRS])
{
	const char *where = scan_next(&parser->scanner);
	struct terms list;

	if (!parse_list(parser, &list))
		return 0;
	for (unsigned i = 0; i < list.count; i++) {
		const struct term *term = &list.items[i];

		if ((needs_inspection(&term->known) || needs_inspection(&term->other)) &&
		    !parser->is_inspecting && !parser->is_learning)
			return check(parser, where,
				     "such a learned offset can be used only in an inspect line");
		exprs[i] = term->known;
		if (expr_has_step(&term->known, STEP_ADD) && !term->other_has_offsets)
			exprs[i].by_name =
				profile_keep(parser->profile, &term->other, sizeof(term->other));
	}
	return list.count;
}

static bool parse_side(struct parser *parser, struct expr *side)
{
	const char *where = scan_next(&parser->scanner);
	struct expr exprs[MAX_FIELD_EXPRS];
	unsigned count = parse_exprs(parser, exprs);

	if (!count)
		return false;
	*side = exprs[0];
	parser->is_deep |= expr_has_step(side, STEP_LEARNED) || side->base == BASE_SEARCHED;
	return (count == 1 && !side->is_text && side->base != BASE_RET) ||
	       scan_fail(&parser->scanner, where,
			 "a condition tests one number, at the call's entry");
}

bool parse_condition(struct parser *parser, struct spec_condition *condition)
{
	static const char *const operators[] = {
		[COMPARE_EQUAL] = "==",
		[COMPARE_NOT_EQUAL] = "!=",
		[COMPARE_LESS] = "<",
		[COMPARE_GREATER] = ">",
	};
	struct scanner *scanner = &parser->scanner;
	struct expr other;

	*condition = (struct spec_condition){ 0 };
	if (!parse_side(parser, &condition->expr))
		return false;

	const char *where = scan_next(scanner);

	while (condition->comparison < G_N_ELEMENTS(operators) &&
	       !scan_take(scanner, operators[condition->comparison]))
		condition->comparison++;
	if (condition->comparison == G_N_ELEMENTS(operators) || *scanner->at == '=')
		return scan_fail(scanner, where, "expected ==, !=, < or >");
	if (!parse_side(parser, &other))
		return false;
	condition->operand = other.number;
	if (other.base != BASE_NUMBER || other.n_steps)
		condition->other = profile_keep(parser->profile, &other, sizeof(other));
	return true;
}

const char *parse_new_name(struct parser *parser)
{
	const struct profile_details *details = parser->profile->details;
	struct scanner *scanner = &parser->scanner;
	const char *where = scan_next(scanner);
	bool reserved = take_type(scanner, &(struct expr_step){ 0 }) ||
			take_register(scanner, &(struct expr){ 0 }) ||
			scan_keyword(scanner, "str") || scan_keyword(scanner, "or");
	const char *name = reserved ? NULL : scan_name(scanner, "");

	if (name && !g_hash_table_contains(details->lets, name) &&
	    !g_hash_table_contains(details->learned, name) &&
	    !g_hash_table_contains(details->enums, name))
		return name;
	scan_set_error(scanner, where, name || reserved ? "this name is taken" : "expected a name");
	return NULL;
}

bool parse_let(struct parser *parser)
{
	GHashTable *lets = parser->profile->details->lets;
	struct scanner *scanner = &parser->scanner;

	if (g_hash_table_size(lets) == MAX_LETS)
		return scan_fail(scanner, scanner->at, "a profile can have at most %d lets",
				 MAX_LETS);

	const char *name = parse_new_name(parser);
	struct let let = { .has_parameter = name && scan_take(scanner, "(") };

	if (!name)
		return false;
	if (let.has_parameter &&
	    !((parser->parameter = parse_new_name(parser)) && scan_expect(scanner, ")")))
		return false;
	if (!scan_expect(scanner, "=") || !parse_list(parser, &let.body))
		return false;
	parser->parameter = NULL;
	g_hash_table_insert(lets, (char *)name, profile_keep(parser->profile, &let, sizeof(let)));
	return true;
}

static bool parse_range(struct scanner *scanner, struct learned_offset *learned)
{
	const char *where = scan_next(scanner);
	uint64_t least, most;

	if (scan_keyword(scanner, "along")) {
		learned->is_list = true;
		if (!scan_number(scanner, &least))
			return false;
		learned->least = least;
		return least <= MAX_LEARNED_OFFSET ||
		       scan_fail(scanner, where, "expected an offset up to %d", MAX_LEARNED_OFFSET);
	}
	if (!scan_keyword(scanner, "from") || !scan_at_number(scanner))
		return scan_fail(scanner, where, "expected a range, like \"from 0x80 to 0x200\"");
	if (!scan_number(scanner, &least))
		return false;
	if (!scan_keyword(scanner, "to"))
		return scan_fail(scanner, scan_next(scanner), "expected \"to\"");
	if (!scan_number(scanner, &most))
		return false;
	learned->least = least;
	learned->most = most;
	return (least <= most && most <= MAX_LEARNED_OFFSET) ||
	       scan_fail(scanner, where, "expected a rising range, up to %d", MAX_LEARNED_OFFSET);
}

bool parse_learn(struct parser *parser)
{
	GHashTable *all = parser->profile->details->learned;
	struct scanner *scanner = &parser->scanner;

	if (g_hash_table_size(all) == MAX_LETS)
		return scan_fail(scanner, scanner->at, "a profile can learn at most %d offsets",
				 MAX_LETS);

	struct learned_offset learned = { .name = parse_new_name(parser) };

	struct expr within;

	if (!learned.name)
		return false;
	if (scan_keyword(scanner, "in")) {
		if (!parse_side(parser, &within))
			return false;
		learned.within = profile_keep(parser->profile, &within, sizeof(within));
	}
	if (!parse_range(scanner, &learned))
		return false;
	parser->is_learning = true;
	parser->is_deep = false;
	do {
		if (learned.n_conditions == MAX_LINE_CONDITIONS || !scan_keyword(scanner, "if"))
			return scan_fail(
				scanner, scan_next(scanner),
				"expected 1 to %d conditions on \"it\", like if=u32(it)==4",
				MAX_LINE_CONDITIONS);
		if (!scan_expect(scanner, "=") ||
		    !parse_condition(parser, &learned.conditions[learned.n_conditions++]))
			return false;
	} while (!scan_at_line_end(scanner));
	parser->is_learning = false;
	learned.is_deep = parser->is_deep;
	g_hash_table_insert(all, (char *)learned.name,
			    profile_keep(parser->profile, &learned, sizeof(learned)));
	return true;
}
