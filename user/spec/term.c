#include "spec/term.h"

#define TEXT_COMES_LAST "str() gives text, so nothing more can be done with it"

bool expr_has_step(const struct expr *expr, enum expr_step_kind kind)
{
	for (unsigned i = 0; i < expr->n_steps; i++) {
		if (expr->steps[i].kind == kind)
			return true;
	}
	return false;
}

static const char *expr_add_step(struct expr *expr, struct expr_step step)
{
	const struct expr_step *last = expr->n_steps ? &expr->steps[expr->n_steps - 1] : NULL;

	if (expr->is_text)
		return TEXT_COMES_LAST;
	if (step.kind == STEP_MEMBER &&
	    (last ? last->kind != STEP_MEMBER : expr->base == BASE_NUMBER))
		return "\"->\" needs a type, so only an argument, ret, a symbol or a member can "
		       "come "
		       "before it";
	if (step.kind == STEP_ADD && !last && expr->base == BASE_NUMBER) {
		expr->number += step.offset;
		return NULL;
	}
	if (step.kind == STEP_ADD && last && last->kind == STEP_ADD) {
		step.offset = (int64_t)((uint64_t)step.offset + last->offset);
		expr->n_steps--;
	}
	if (step.kind == STEP_ADD && !step.offset)
		return NULL;
	if (expr->n_steps == MAX_EXPR_STEPS)
		return "an expression can have at most " G_STRINGIFY(MAX_EXPR_STEPS) " steps";
	expr->steps[expr->n_steps++] = step;
	return NULL;
}

/* Continues `start` with the steps of `rest`, and leaves the whole in `rest`. */
static const char *expr_prepend(struct expr *rest, struct expr start)
{
	for (unsigned i = 0; i < rest->n_steps; i++) {
		const char *problem = expr_add_step(&start, rest->steps[i]);

		if (problem)
			return problem;
	}
	if (start.is_text && rest->is_text)
		return TEXT_COMES_LAST;
	start.is_text |= rest->is_text;
	start.is_counted |= rest->is_counted;
	*rest = start;
	return NULL;
}

struct term term_from_base(struct expr base)
{
	return (struct term){ .known = base, .other = base };
}

const char *term_add_step(struct term *term, struct expr_step step)
{
	term->other_has_offsets |= step.kind == STEP_ADD && step.offset;
	return expr_add_step(&term->known, step) ?: expr_add_step(&term->other, step);
}

const char *term_make_text(struct term *term, bool is_counted)
{
	if (term->known.is_text)
		return TEXT_COMES_LAST;
	term->known.is_text = term->other.is_text = true;
	term->known.is_counted = term->other.is_counted = is_counted;
	return NULL;
}

const char *term_add_alternative(struct term *term, const struct term *alternative)
{
	if (term->known.is_text != alternative->other.is_text)
		return "either both sides of \"or\" are text, or neither";
	if (term->from_parameter != alternative->from_parameter)
		return "either both sides of \"or\" use the parameter, or neither";
	if ((term->known.base == BASE_RET) != (alternative->other.base == BASE_RET))
		return "either both sides of \"or\" use ret, or neither";
	term->other = alternative->other;
	term->other_has_offsets = false;
	return NULL;
}

const char *term_apply(struct term *body, const struct term *argument)
{
	if (!body->from_parameter)
		return NULL;
	body->from_parameter = argument->from_parameter;
	body->other_has_offsets |= argument->other_has_offsets;
	return expr_prepend(&body->known, argument->known)
		       ?: expr_prepend(&body->other, argument->other);
}
