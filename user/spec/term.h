/* An expression while it is being put together, in both of the forms that `or` gives it. */
#pragma once

#include "spec/expr.h"

struct term {
	struct expr known;      /* for builds whose offsets hold */
	struct expr other;      /* for the rest */
	bool other_has_offsets; /* some that no `or` vouches for, so `other` is of no use either */
	bool from_parameter;    /* its base is yet to come, when its `let` is used */
};

struct term term_from_base(struct expr base);

/* These return what is wrong, or NULL. */
const char *term_add_step(struct term *term, struct expr_step step);
const char *term_make_text(struct term *term, bool is_counted);
const char *term_add_alternative(struct term *term, const struct term *alternative);
/* Replaces the parameter at the base of `body`, if there is one. */
const char *term_apply(struct term *body, const struct term *argument);
