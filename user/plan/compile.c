#include "plan/compile.h"

#include <sys/user.h>

#include "binary/fields.h"
#include "binary/lookup.h"
#include "binary/usdt.h"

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
	GArray *ops;
	uint16_t line;
	uint8_t field;
};

static void emit(struct compiler *compiler, enum op_code code, int64_t operand, uint8_t size,
		 bool is_signed)
{
	GArray *ops = compiler->ops;
	struct op op = { operand, compiler->line, 0, code, size, is_signed, compiler->field };

	if (code == OP_LOAD && g_array_index(ops, struct op, ops->len - 1).code == OP_ADD) {
		op.operand += (uint64_t)g_array_index(ops, struct op, ops->len - 1).operand;
		g_array_set_size(ops, ops->len - 1);
	}
	g_array_append_val(ops, op);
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
	if (expr->base == BASE_NUMBER)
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
		if (step->kind == STEP_ADD)
			emit(compiler, OP_ADD, step->offset, 0, false);
		else if (step->kind != STEP_MEMBER)
			emit(compiler, step->kind == STEP_LOAD ? OP_LOAD : OP_CAST, 0, step->size,
			     step->is_signed);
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

static bool emit_conditions(struct compiler *compiler, const struct spec_line *line, GError **error)
{
	for (unsigned i = 0; i < line->n_conditions; i++) {
		const struct spec_condition *condition = &line->conditions[i];

		if (!emit_expr(compiler, &condition->expr, error))
			return false;
		emit(compiler, comparisons[condition->comparison], condition->operand, 0,
		     value_is_signed(compiler->ops));
	}
	return true;
}

static bool emit_field(struct compiler *compiler, const struct spec_field *field, GError **error)
{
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
		emit(compiler, OP_EMIT_TEXT, 0, 0, false);
	else
		emit(compiler, field_is_label(field->kind) ? OP_EMIT_VALUE : OP_EMIT_HASH, 0, 0,
		     false);
	return true;
}

static bool emit_line(struct compiler *compiler, const struct spec_line *line, bool at_exit,
		      GError **error)
{
	GArray *ops = compiler->ops;
	unsigned first = ops->len;

	if (!at_exit && !emit_conditions(compiler, line, error))
		return false;
	for (unsigned i = 0; i < line->n_fields; i++, compiler->field++)
		if (field_uses(&line->fields[i], BASE_RET) == at_exit &&
		    !emit_field(compiler, &line->fields[i], error))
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
		if (!emit_line(compiler, use->line, at_exit, error)) {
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
	struct compiler compiler = { function, g_array_new(false, false, sizeof(struct op)), 0, 0 };
	unsigned n_fields = 0;

	program->ops = compiler.ops;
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
}

bool field_uses(const struct spec_field *field, enum expr_base base)
{
	for (unsigned i = 0; i < field->n_exprs; i++)
		if (field->exprs[i].base == base)
			return true;
	return false;
}

bool line_reads_arguments(const struct spec_line *line)
{
	for (unsigned i = 0; i < line->n_conditions; i++)
		if (line->conditions[i].expr.base == BASE_ARG)
			return true;
	for (unsigned i = 0; i < line->n_fields; i++)
		if (field_uses(&line->fields[i], BASE_ARG))
			return true;
	return false;
}
