#include "plan/compile.h"

#include <sys/user.h>

#include "binary/fields.h"
#include "binary/lookup.h"
#include "binary/names.h"
#include "binary/usdt.h"
#include "binary/x86/accessor.h"

/* The kernel's pt_regs begins like this structure. */
#define REGISTER(name) offsetof(struct user_regs_struct, name)

static const int64_t argument_registers[MAX_EXPR_ARGS] = {
	REGISTER(rdi), REGISTER(rsi), REGISTER(rdx), REGISTER(rcx), REGISTER(r8), REGISTER(r9),
};

static const enum op_code comparisons[] = {
	[COMPARE_EQUAL] = OP_IF_EQUAL,
	[COMPARE_NOT_EQUAL] = OP_IF_NOT_EQUAL,
	[COMPARE_LESS] = OP_IF_LESS,
	[COMPARE_GREATER] = OP_IF_GREATER,
};

struct compiler {
	const struct function *function;
	struct program *program;
	GArray *ops;
	const char *origin;
	uint16_t line;
	uint8_t field;
};

static struct op *last_op(const struct compiler *compiler)
{
	return &g_array_index(compiler->ops, struct op, compiler->ops->len - 1);
}

static void emit(struct compiler *compiler, enum op_code code, int64_t operand, uint8_t size,
		 bool is_signed)
{
	GArray *ops = compiler->ops;
	struct op op = {
		operand, compiler->line, 0, code, size, is_signed, .field = compiler->field
	};

	if (code == OP_LOAD && last_op(compiler)->code == OP_ADD) {
		op.operand += (uint64_t)last_op(compiler)->operand;
		g_array_set_size(ops, ops->len - 1);
	}
	g_array_append_val(ops, op);
}

static void suppose(struct compiler *compiler, const char *text)
{
	struct supposition supposition = { compiler->ops->len - 1, compiler->origin, text };

	g_array_append_val(compiler->program->suppositions, supposition);
}

static bool emit_usdt_argument(struct compiler *compiler, uint64_t number, GError **error)
{
	const struct usdt *usdt = compiler->function->usdt;

	if (number >= usdt->n_arguments)
		return fail_usage(error, "it has no arg%u, but %u arguments", (unsigned)number,
				  usdt->n_arguments);

	const struct usdt_argument *argument = &usdt->arguments[number];

	if (argument->kind == USDT_UNREADABLE)
		return fail_usage(error, "its arg%u is not in a place that a probe can read",
				  (unsigned)number);
	emit(compiler, OP_NUMBER, argument->displacement, 0, false);
	if (argument->base != NO_REGISTER)
		emit(compiler, OP_ADD_REGISTER, argument->base, 1, false);
	if (argument->kind == USDT_MEMORY && argument->index != NO_REGISTER)
		emit(compiler, OP_ADD_REGISTER, argument->index, argument->scale, false);
	emit(compiler, argument->kind == USDT_MEMORY ? OP_LOAD : OP_CAST, 0, argument->size,
	     argument->is_signed);
	return true;
}

static bool emit_symbol(struct compiler *compiler, const char *symbol, GError **error)
{
	g_autoptr(GArray) modules = g_array_new(false, false, sizeof(struct module));
	struct module unbiased = { .binary = compiler->function->binary };
	uint64_t address;

	g_array_append_val(modules, unbiased);
	if (!lookup_variable(modules, symbol, &address, error))
		return false;
	emit(compiler, OP_ADDRESS, address, 0, false);
	return true;
}

static bool emit_base(struct compiler *compiler, const struct expr *expr, GError **error)
{
	bool is_usdt = compiler->function->usdt;

	if (expr->base == BASE_SYMBOL)
		return emit_symbol(compiler, expr->symbol, error);
	if (expr->base == BASE_ARG && is_usdt)
		return emit_usdt_argument(compiler, expr->number, error);
	if (expr->base == BASE_RET && is_usdt)
		return fail_usage(error, "a USDT probe has no return value");
	if (expr->base == BASE_SLOT)
		emit(compiler, OP_SLOT, 0, 0, false);
	else if (expr->base == BASE_NUMBER || expr->base == BASE_INSTANCE)
		emit(compiler, OP_NUMBER, expr->number, 0, false);
	else
		emit(compiler, OP_REGISTER,
		     expr->base == BASE_RET ? (int64_t)REGISTER(rax)
					    : argument_registers[expr->number],
		     0, false);
	return true;
}

/* Members come first among the steps, and are resolved together. */
static bool resolve_members(const struct function *function, const struct expr *expr,
			    struct field_path *path, GError **error)
{
	g_autoptr(GString) chain = g_string_new(NULL);

	path->n_loads = 0;
	for (unsigned i = 0; i < expr->n_steps && expr->steps[i].kind == STEP_MEMBER; i++)
		g_string_append_printf(chain, "%s%s", i ? "." : "", expr->steps[i].member);
	if (!chain->len)
		return true;
	if (expr->base != BASE_ARG || function->usdt)
		return fail_usage(error, "only a function's arguments have members by name\n"
					 "  give the offset instead, as in u64(ret+8)");

	g_auto(GStrv) members = g_strsplit(chain->str, ".", -1);

	return fields_resolve(function, expr->number, (const char *const *)members, path, error);
}

bool members_resolve(const struct function *function, const struct expr *expr)
{
	struct field_path path;

	return resolve_members(function, expr, &path, NULL);
}

static bool emit_condition(struct compiler *compiler, const struct spec_condition *condition,
			   enum op_purpose purpose, GError **error);

static bool emit_search(struct compiler *compiler, const struct learned_offset *learned,
			GError **error)
{
	unsigned first = compiler->ops->len;

	emit(compiler, OP_SEARCH, learned->least | (int64_t)learned->most << 32, 0, false);
	suppose(compiler, learned->name);
	for (unsigned i = 0; i < learned->n_conditions; i++)
		if (!emit_condition(compiler, &learned->conditions[i], OP_SEARCHES, error))
			return false;
	emit(compiler, OP_FOUND, 0, 0, false);
	if (compiler->ops->len - 1 - first > UINT8_MAX)
		return fail_usage(error, "the conditions of %s are too long", learned->name);
	g_array_index(compiler->ops, struct op, first).length = compiler->ops->len - 1 - first;
	return true;
}

static bool emit_step(struct compiler *compiler, const struct expr_step *step, GError **error)
{
	int64_t offset;

	switch (step->kind) {
	case STEP_ACCESSOR:
		if (!accessor_offset(compiler->function->binary, step->member, &offset, error))
			return false;
		emit(compiler, OP_ADD, offset, 0, false);
		break;
	case STEP_ADD:
		emit(compiler, OP_ADD, step->offset, 0, false);
		break;
	case STEP_LOAD:
	case STEP_CAST:
		emit(compiler, step->kind == STEP_LOAD ? OP_LOAD : OP_CAST, 0, step->size,
		     step->is_signed);
		break;
	case STEP_PAST:
		emit(compiler, OP_PAST, 0, 0, false);
		break;
	case STEP_UNWRAP:
		if (symbol_takes(compiler->function->symbol, step->member))
			emit(compiler, OP_LOAD, 0, sizeof(uint64_t), false);
		break;
	case STEP_LEARNED:
		return emit_search(compiler, step->learned, error);
	case STEP_MEMBER:
		break;
	}
	return true;
}

static bool emit_expr(struct compiler *compiler, const struct expr *expr, GError **error)
{
	struct field_path path;

	if (!emit_base(compiler, expr, error) ||
	    !resolve_members(compiler->function, expr, &path, error))
		return false;
	for (const struct field_load *load = path.loads; load < path.loads + path.n_loads; load++)
		emit(compiler, load->size ? OP_LOAD : OP_ADD, load->offset, load->size,
		     load->is_signed);
	for (const struct expr_step *step = expr->steps; step < expr->steps + expr->n_steps; step++)
		if (!emit_step(compiler, step, error))
			return false;
	return true;
}

/* By its last load or cast. Only here is the sign of a member, or of a USDT argument, known. */
static bool value_is_signed(const GArray *ops)
{
	const struct op *op = &g_array_index(ops, struct op, ops->len - 1);

	while (op->code == OP_ADD)
		op--;
	return op->is_signed;
}

static bool emit_condition(struct compiler *compiler, const struct spec_condition *condition,
			   enum op_purpose purpose, GError **error)
{
	if (condition->other) {
		if (!emit_expr(compiler, condition->other, error))
			return false;
		emit(compiler, OP_SAVE, 0, 0, false);
		last_op(compiler)->purpose = purpose;
	}
	if (!emit_expr(compiler, &condition->expr, error))
		return false;
	emit(compiler, comparisons[condition->comparison], condition->operand, 0,
	     value_is_signed(compiler->ops));
	last_op(compiler)->purpose = purpose;
	last_op(compiler)->against_saved = condition->other != NULL;
	if (purpose == OP_ASSUMES)
		suppose(compiler, condition->assumption);
	return true;
}

static bool emit_conditions(struct compiler *compiler, const struct spec_line *line, GError **error)
{
	for (unsigned i = 0; i < line->n_conditions; i++)
		if (!emit_condition(compiler, &line->conditions[i],
				    line->conditions[i].assumption ? OP_ASSUMES : OP_FILTERS,
				    error))
			return false;
	return true;
}

static bool emit_field(struct compiler *compiler, const struct spec_field *field, GError **error)
{
	if (!field->n_exprs)
		return true;
	if (field_uses(field, BASE_RET) && field_uses(field, BASE_ARG))
		return fail_usage(error,
				  "the key %s has both ret and an argument, which is gone by "
				  "the time of the return",
				  field->name);
	for (unsigned i = 0; i < field->n_exprs; i++) {
		if (i)
			emit(compiler, OP_FOLD, 0, 0, false);
		if (!emit_expr(compiler, &field->exprs[i], error))
			return false;
	}
	if (field->exprs[0].is_text)
		emit(compiler, field->exprs[0].is_counted ? OP_EMIT_COUNTED : OP_EMIT_TEXT,
		     field->kind == FIELD_TRACEPARENT, 0, false);
	else
		emit(compiler, field_is_label(field->kind) ? OP_EMIT_VALUE : OP_EMIT_HASH, 0, 0,
		     false);
	return true;
}

/*
 * A built-in profile is not the user's to mend, so it goes on without what needs a symbol that this
 * build lacks. Takes back the ops from `first` on, or passes `failure` on as the error.
 */
static bool omit(struct compiler *compiler, const struct use *use, unsigned first, GError *failure,
		 GError **error)
{
	struct program *program = compiler->program;
	GArray *suppositions = program->suppositions;

	if (!use->profile->built_in) {
		g_propagate_error(error, failure);
		return false;
	}
	g_array_set_size(compiler->ops, first);
	while (suppositions->len &&
	       g_array_index(suppositions, struct supposition, suppositions->len - 1).op >= first)
		g_array_set_size(suppositions, suppositions->len - 1);
	if (!program->omission)
		program->omission = g_strdup_printf(
			"%s: %.*s; going on without what needs it", use->line->origin,
			(int)strcspn(failure->message, "\n"), failure->message);
	g_error_free(failure);
	return true;
}

static bool emit_line(struct compiler *compiler, const struct use *use, bool at_exit,
		      GError **error)
{
	const struct spec_line *line = use->line;
	GArray *ops = compiler->ops;
	unsigned first = ops->len;
	GError *failure = NULL;

	compiler->origin = line->origin;
	if (!at_exit && !emit_conditions(compiler, line, &failure)) {
		if (!omit(compiler, use, first, g_steal_pointer(&failure), error))
			return false;
		emit(compiler, OP_NUMBER, 0, 0, false);
		emit(compiler, OP_IF_NOT_EQUAL, 0, 0, false);
	}
	for (unsigned i = 0, start; start = ops->len, i < line->n_fields; i++, compiler->field++)
		if (field_uses(&line->fields[i], BASE_RET) == at_exit &&
		    !emit_field(compiler, &line->fields[i], &failure) &&
		    !omit(compiler, use, start, g_steal_pointer(&failure), error))
			return false;
	for (unsigned i = first; i < ops->len; i++)
		g_array_index(ops, struct op, i).rest_of_line = ops->len - 1 - i;
	return true;
}

static bool emit_lines(struct compiler *compiler, const GArray *uses, bool at_exit, GError **error)
{
	compiler->line = 1;
	compiler->field = 0;
	array_each(struct use, use, uses) {
		if (!emit_line(compiler, use, at_exit, error)) {
			g_prefix_error(error, "%s: %s: ", use->line->origin,
				       function_name(compiler->function));
			return false;
		}
		compiler->line <<= 1;
	}
	return true;
}

bool program_compile(const struct function *function, const GArray *uses, struct program *program,
		     GError **error)
{
	struct compiler compiler = { function, program,
				     .ops = g_array_new(false, false, sizeof(struct op)) };
	unsigned n_fields = 0;

	program->ops = compiler.ops;
	program->suppositions = g_array_new(false, false, sizeof(struct supposition));
	array_each(struct use, use, uses)
		n_fields += use->line->n_fields;
	if (uses->len > MAX_PROBE_LINES || n_fields > MAX_PROBE_FIELDS)
		return fail_usage(error,
				  "%s is named by %u lines with %u fields\n"
				  "  the limits for one function are %u and %u",
				  function_name(function), uses->len, n_fields, MAX_PROBE_LINES,
				  MAX_PROBE_FIELDS);
	if (!emit_lines(&compiler, uses, false, error))
		return false;
	program->n_entry_ops = compiler.ops->len;
	return emit_lines(&compiler, uses, true, error);
}

void program_clear(struct program *program)
{
	g_clear_pointer(&program->ops, g_array_unref);
	g_clear_pointer(&program->suppositions, g_array_unref);
	g_clear_pointer(&program->omission, g_free);
}

bool line_reads_arguments(const struct spec_line *line)
{
	for (unsigned i = 0; i < line->n_conditions; i++)
		if (line->conditions[i].expr.base == BASE_ARG ||
		    (line->conditions[i].other && line->conditions[i].other->base == BASE_ARG))
			return true;
	for (unsigned i = 0; i < line->n_fields; i++)
		if (field_uses(&line->fields[i], BASE_ARG))
			return true;
	return false;
}
