/* From profiles to hooks, with this program as the target, and with no kernel. */
#include <unistd.h>

#include "own_binary.h"
#include "plan/resolver.h"
#include "profiles.h"

static volatile long sink;

__attribute__((noinline, used)) static void planned_request(long id)
{
	sink = id;
}

__attribute__((noinline, used)) static void planned_step(long id)
{
	sink += id;
}

struct planner {
	GPtrArray *profiles;
	GArray *targets;
	struct binary_cache *binaries;
	struct notices *notices;
	struct hooks *hooks;
	struct chooser *chooser;
	struct resolver *resolver;
};

static struct planner planner_new(const char *profile, uint32_t capacity)
{
	struct planner planner = { g_ptr_array_new_with_free_func((GDestroyNotify)profile_free),
				   g_array_new(false, false, sizeof(struct target)),
				   binary_cache_new(),
				   notices_new(NULL),
				   hooks_new(capacity),
				   NULL,
				   NULL };

	g_ptr_array_add(planner.profiles, parsed(profile));
	g_array_append_vals(planner.targets,
			    &(struct target){ getpid(), "us", (GArray *)own_modules() }, 1);
	planner.chooser =
		chooser_new(planner.profiles, planner.targets, planner.binaries, planner.notices);
	planner.resolver = resolver_new(planner.hooks, planner.chooser, planner.notices, false);
	return planner;
}

static void planner_clear(struct planner *planner)
{
	resolver_free(planner->resolver);
	chooser_free(planner->chooser);
	hooks_free(planner->hooks);
	notices_free(planner->notices);
	binary_cache_free(planner->binaries);
	g_array_unref(planner->targets);
	g_ptr_array_unref(planner->profiles);
}

#define Planner __attribute__((cleanup(planner_clear))) struct planner

static struct hook *hook_of(struct planner *planner, GArray *modules, const char *name)
{
	const struct resolution *resolution = resolver_resolve(planner->resolver, modules, NULL);

	for (unsigned i = 0; resolution && i < resolution->hooks->len; i++)
		if (g_str_equal(((struct hook *)resolution->hooks->pdata[i])->name, name))
			return resolution->hooks->pdata[i];
	return NULL;
}

static void test_lines_on_one_function_share_a_hook_and_only_roots_and_keys_are_essential(
	void **state G_GNUC_UNUSED)
{
	Planner planner = planner_new("root planned_request\nspan planned_step if=arg0==1\n"
				      "mark planned_step attr.id=arg0\n",
				      64);
	const struct hook *request = hook_of(&planner, (GArray *)own_modules(), "planned_request");
	const struct hook *step = hook_of(&planner, (GArray *)own_modules(), "planned_step");

	g_assert(request && step);
	assert_int_equal(planner.hooks->n_probes, 2);
	assert_true(request->is_essential);
	assert_false(step->is_essential);
	assert_int_equal(step->probe->n_lines, 2);
	assert_int_equal(planner.hooks->sites[step->first_site].rule.lines, 3);
	assert_int_equal(planner.hooks->ops[step->first_op + step->n_ops - 1].code, OP_EMIT_VALUE);
	assert_ptr_equal(planner.hooks->sites[request->first_site].hook, request);
}

static void test_a_full_table_is_an_error_that_gives_its_size(void **state G_GNUC_UNUSED)
{
	Planner planner = planner_new("mark planned_request\nmark planned_step\n", 1);
	g_autoptr(GError) error = NULL;

	assert_null(resolver_resolve(planner.resolver, (GArray *)own_modules(), &error));
	assert_contains(error->message, "and 1 each of sites");
}

static void
test_a_name_that_is_nowhere_is_an_error_that_suggests_another(void **state G_GNUC_UNUSED)
{
	Planner planner = planner_new("root planned_reqest\n", 64);
	g_autoptr(GError) error = NULL;

	assert_non_null(resolver_resolve(planner.resolver, (GArray *)own_modules(), NULL));
	assert_false(chooser_check(planner.chooser, planner.targets, &error));
	assert_contains(error->message, "planned_request");
}

/* Plans for a file that is new to it, forgets that at time `now`, and returns the hook. */
static const struct hook *load_and_unload(struct planner *planner, nanos_t now)
{
	g_autoptr(GArray) modules = modules_of_file("/proc/self/exe", NULL);
	const struct hook *hook = hook_of(planner, modules, "planned_request");

	g_assert(hook && !hook->out);
	resolver_forget(planner->resolver, g_array_index(modules, struct module, 0).binary, now);
	assert_null(hook->binary);
	return hook;
}

static void
test_a_retired_hook_serves_again_but_only_once_its_hits_are_decoded(void **state G_GNUC_UNUSED)
{
	Planner planner = planner_new("mark planned_request\n", 2);
	const struct hook *first = load_and_unload(&planner, SECOND);

	assert_ptr_not_equal(load_and_unload(&planner, SECOND), first);
	planner.hooks->decoded_until = 3 * SECOND;
	assert_ptr_equal(load_and_unload(&planner, SECOND), first);
	for (int i = 0; i < 5; i++)
		load_and_unload(&planner, SECOND);
	assert_int_equal(planner.hooks->n_probes, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			test_lines_on_one_function_share_a_hook_and_only_roots_and_keys_are_essential),
		cmocka_unit_test(test_a_full_table_is_an_error_that_gives_its_size),
		cmocka_unit_test(test_a_name_that_is_nowhere_is_an_error_that_suggests_another),
		cmocka_unit_test(
			test_a_retired_hook_serves_again_but_only_once_its_hits_are_decoded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
