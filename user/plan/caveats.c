#include "plan/caveats.h"

#include "base/each.h"
#include "binary/coroutine.h"
#include "binary/names.h"

static void tell_of_copies(struct notices *notices, const struct chosen_function *named)
{
	const struct function *function = named->function;

	array_each(struct use, use, named->uses)
		if (function_is_clone(function) && line_reads_arguments(use->line))
			notice_once(notices,
				    "%s is a copy of %s that the compiler specialised: its "
				    "arguments may not be where %s reads them",
				    function->symbol, function_name(function), use->line->origin);
}

static void tell_of_other_calls(struct notices *notices, const struct function *function,
				const struct use *use, bool has_source)
{
	bool is_users = !use->profile->built_in;
	const char *name = function_name(function), *file;
	const char *twin = has_source && is_users ? function_codeless_twin(function) : NULL;
	uint32_t line;

	if (has_source && function_is_also_inlined(function, is_users))
		notice_once(notices, "%s is also inlined in places, where no probe sees it", name);
	else if (is_users && symbol_is_split_off(function->symbol) &&
		 !(has_source && function_source(function, &file, &line)))
		notice_once(notices,
			    "%s was split so that its start could be inlined: no probe sees a call "
			    "that returns from there\n  to see them all, probe a caller",
			    name);
	if (twin)
		notice_once(
			notices,
			"%s may share its code with %s, which has none of its own: if so, their "
			"calls count as its own\n"
			"  to tell them apart, probe a caller or add an if=; or compile with "
			"-fno-ipa-icf",
			name, twin);
}

static void tell_of_folding(struct notices *notices, const struct function *function,
			    const struct use *use)
{
	/* A name with no template arguments has asked for every instance. */
	bool wants_one = use->line->target != TARGET_NAME || *use->line->function == '_' ||
			 strchr(use->line->function, '<');
	g_autofree char *others = function_folded_with(function, wants_one);

	if (others)
		notice_once(notices,
			    "%s shares its code with %s, so their calls count as its own\n"
			    "  to tell them apart, probe a caller or add an if=; or link without "
			    "--icf",
			    function_name(function), others);
}

static bool is_whole_request(const struct use *use)
{
	return use->line->role == ROLE_ROOT && !profile_has_role(use->profile, ROLE_END);
}

/*
 * In C++ a coroutine's frame is the first argument of each of its pieces. Its first word is 0 once
 * it is done, which leaves out the call that GCC makes to the body in order to destroy it.
 */
static void tell_of_body(struct notices *notices, const struct function *body)
{
	const char *name = function_name(body), *suffix = symbol_coroutine_suffix(body->symbol);
	g_autofree char *remedy =
		suffix && g_str_has_suffix(name, suffix)
			? g_strdup_printf("--root '%s if=u64(arg0)!=0 from.job=arg0 to.job=arg0' "
					  "--end '%.*s.destroy from.job=arg0'",
					  name, (int)(strlen(name) - strlen(suffix)), name)
			: g_strdup("a --root at its first step and an --end at its last, joined by "
				   "to.job= and from.job=");

	notice_once(notices,
		    "%s resumes a coroutine: each span lasts only until it is next suspended, so "
		    "one request may be several, without the time between\n"
		    "  to time it whole: %s",
		    name, remedy);
}

static void tell_of_coroutine(struct notices *notices, const struct function *function,
			      const struct use *use)
{
	const char *name = function_name(function);
	const struct function *body = coroutine_body(function);

	if (body)
		notice_once(
			notices,
			"%s only starts a coroutine: its span ends when it returns, which may be "
			"before the work has begun\n"
			"  probe '%s', which does the work: it has a span for each time that it "
			"is resumed",
			name, function_name(body));
	else if (coroutine_is_body(function))
		tell_of_body(notices, function);
	else if (is_whole_request(use) && function_returns_at_once(function))
		notice_once(notices,
			    "%s has no call and no loop, so its requests take next to no time\n"
			    "  if it only starts the work, as an async function does, probe the "
			    "function that resumes or polls it",
			    name);
}

void caveats_tell(struct notices *notices, const struct chosen_function *named, bool has_source)
{
	tell_of_copies(notices, named);
	if (chosen_asking_use(named))
		tell_of_other_calls(notices, named->function, chosen_asking_use(named), has_source);
	array_each(struct use, use, named->uses) {
		if (use->line->is_point && is_whole_request(use))
			notice_once(notices,
				    "%s: the root %s is a point, so its requests take no time\n"
				    "  add an end",
				    use->line->origin, function_name(named->function));
		if (use_is_by_glob(use))
			continue;
		tell_of_folding(notices, named->function, use);
		/* A root with an end lasts until that, however soon it returns. */
		if (!use->line->is_point && !use->profile->built_in &&
		    (use->line->role == ROLE_SPAN || is_whole_request(use)))
			tell_of_coroutine(notices, named->function, use);
	}
}

void caveats_tell_of_globs(struct notices *notices, const GPtrArray *named)
{
	g_autofree char *folded = NULL;
	const char *resumer = NULL;

	pointer_each(const struct chosen_function, chosen, named) {
		const struct function *function = chosen->function;

		if (chosen_asking_use(chosen) ||
		    g_array_index(chosen->uses, struct use, 0).profile->built_in)
			continue;
		if (!folded && (folded = function_folded_with(function, false)))
			notice_once(notices,
				    "%s shares its code with %s, so their calls count as its own\n"
				    "  \"waitspan list\" shows any others that do",
				    function_name(function), folded);
		if (!resumer && coroutine_is_body(function))
			notice_once(notices,
				    "%s resumes a coroutine: each span lasts only until it is next "
				    "suspended\n  \"waitspan list\" shows any others that do",
				    resumer = function_name(function));
	}
}
