#include "attach/suppositions.h"

#include "base/each.h"

/* A call may rightly lack what is searched for, so a few failures say nothing. */
#define LEAST_FAILED_SEARCHES 64

static void check(const struct supposition *supposition, const volatile struct op *op,
		  struct notices *notices)
{
	if (op->code != OP_SEARCH && op->n_failed > op->n_held)
		notice_once(
			notices,
			"%s assumes %s, which is false in this build; going on without that line",
			supposition->origin, supposition->text);
	if (op->code == OP_SEARCH && !op->n_held && op->n_failed >= LEAST_FAILED_SEARCHES)
		notice_once(notices,
			    "%s cannot find the offset \"%s\"; going on without what needs it",
			    supposition->origin, supposition->text);
}

void suppositions_check(const struct hooks *hooks, const struct kernel *kernel,
			struct notices *notices)
{
	pointer_each(const struct hook, hook, hooks->all)
		if (hook->suppositions && hook->is_installed)
			array_each(const struct supposition, supposition, hook->suppositions)
				check(supposition, &kernel->ops[hook->first_op + supposition->op],
				      notices);
}
