/* What a parsed profile answers: which processes and builds it is for, and its values' text. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail /* model/base.h has its own */

#include "profiles.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void test_every_built_in_profile_parses_and_describes_itself(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) error = NULL;

	for (const char *const *name = profile_built_in_names(); *name; name++) {
		g_autoptr(Profile) profile = profile_load(*name, &error);

		g_assert_no_error(error);
		assert_string_equal(profile->name, *name);
		assert_true(profile->built_in && *profile->summary &&
			    profile_has_role(profile, ROLE_ROOT));
	}
	assert_null(profile_load("rocksbd", &error));
	assert_non_null(strstr(error->message, "rocksdb"));
}

static void test_one_match_line_must_hold_whole(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = parsed("match server\nmatch liba.so* !libb.so*\nroot f");

	assert_true(profile_matches(profile, WORDS("/bin/server", "/lib/libb.so")));
	assert_true(profile_matches(profile, WORDS("/bin/x", "/lib/liba.so.2")));
	assert_false(profile_matches(profile, WORDS("/lib/liba.so.2", "/lib/libb.so.1")));
	assert_false(profile_matches(profile, WORDS("/server/x", "/bin/my-server")));
}

static void test_the_instance_comes_from_the_command_line(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = parsed("instance osd.{} -i --id\nroot f");
	g_autofree char *apart = profile_instance(profile, WORDS("osd", "--idle", "-i", "12"));
	g_autofree char *joined = profile_instance(profile, WORDS("osd", "--id=3"));

	assert_string_equal(apart, "osd.12");
	assert_string_equal(joined, "osd.3");
	assert_null(profile_instance(profile, WORDS("osd", "--idle", "1", "-i")));
}

static void test_enums_and_constants_name_numbers(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = parsed("enum e -1=failed 0x10=\"a b\"\n"
					    "span f attr.a=e((i32)ret) attr.b='so #1' attr.c=arg0");
	const struct spec_field *fields = profile_line(profile, 0)->fields;

	assert_string_equal(field_number_name(&fields[0], -1), "failed");
	assert_string_equal(field_number_name(&fields[0], 16), "a b");
	assert_null(field_number_name(&fields[0], UINT32_MAX));
	assert_string_equal(field_number_name(&fields[1], fields[1].exprs->number), "so #1");
	assert_null(field_number_name(&fields[2], 16));
}

static bool all_resolve(G_GNUC_UNUSED const struct spec_line *line,
			G_GNUC_UNUSED const struct expr *expr, G_GNUC_UNUSED void *context)
{
	return true;
}

static void assert_remains(const char *text, members_resolve_fn *resolves, const char *lines,
			   const char *said)
{
	g_autoptr(Profile) profile = parsed(text);
	g_autofree char *notice = NULL;
	g_autoptr(Profile) rest = profile_without_offsets(profile, resolves, NULL, &notice);
	g_autofree char *actual = profile_text(rest);

	assert_string_equal(actual, lines);
	if (said)
		assert_non_null(strstr(notice, said));
	else
		assert_null(notice);
}

static void test_offsets_hold_only_for_the_listed_builds(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) tied = parsed("build-id AB12 cd34\nroot f");
	g_autoptr(Profile) untied = parsed("root f");

	assert_true(profile_offsets_hold(tied, "ab12") && profile_offsets_hold(tied, "cd34"));
	assert_false(profile_offsets_hold(tied, "ab13") || profile_offsets_hold(tied, NULL));
	assert_true(profile_offsets_hold(untied, NULL));
}

static void test_an_unknown_build_is_never_read_by_offset(G_GNUC_UNUSED void **state)
{
	const char *keyed = "let tid(m) = u64(m+32) or m->tid\n"
			    "root f to.k=tid(arg1)\nspan g from.k=arg0\nfallback root g";

	assert_remains("root f to.k=u64(arg0) attr.a=u8(arg0+1) attr.b=arg1", NULL,
		       "root f to.k=[arg0 u64] attr.b=[arg1]\n", "some attributes");
	assert_remains("root f\nspan g if=u8(arg0+1)==1\nmark h to.k=arg0+8", NULL, "root f\n",
		       "2 of its 3 lines");
	assert_remains(keyed, all_resolve, "root f to.k=[arg1 ->tid]\nspan g from.k=[arg0]\n",
		       NULL);
	assert_remains("root f inspect.row=arg0\ninspect row holder=u32(arg0+8)", NULL, "root f\n",
		       "some attributes");
	assert_remains(keyed, NULL, "root g\n", "only the calls that need none");
	assert_remains("root f attr.a=u8((u64(arg0+8) or arg0->p)+1)", all_resolve, "root f\n",
		       "some attributes");
	assert_remains("root f attr.a=arg0+8 or arg0->list+16", all_resolve,
		       "root f attr.a=[arg0 ->list +16]\n", NULL);
}

static char *redacted(const char *text, size_t length, unsigned field)
{
	g_autoptr(Profile) profile =
		parsed("root f attr.q=str(arg0) attr.plain=str(arg1)\nredact sql q");
	char *copy = g_strndup(text, length);

	field_redact(&profile_line(profile, 0)->fields[field], copy);
	return copy;
}

static void test_sql_loses_its_literals_wherever_it_was_cut(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "UPDATE t1 SET a = a + -777, b='Z''Z' WHERE c=$1",
		  "UPDATE t1 SET a = a + -?, b=? WHERE c=$1" },
		{ "select 7.7e-7, .7, 0x7Z, 7_777, x'77', U&'Z'", "select ?, ?, ?, ?, ?, U&?" },
		{ "select E'Z\\'Z', e'\\\\', date'7', a$1", "select ?, ?, date?, a$1" },
		{ "select $$Z'$$, $a$ Z $$ Z $a$, b", "select ?, ?, b" },
		{ "select \"it's 1\" /* Z /* Z */ Z' */, 7 -- Z'\nfrom t",
		  "select \"it's 1\"  , ?  \nfrom t" },
		{ "select 'Z\\', 'Z', Z", "select ?" },
		{ "select E'Z'\n'Z\\' Z'", "select ?\n?" },
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
		size_t length = strlen(cases[i][0]);
		g_autofree char *whole = redacted(cases[i][0], length, 0);
		g_autofree char *plain = redacted(cases[i][0], length, 1);

		assert_string_equal(whole, cases[i][1]);
		assert_string_equal(plain, cases[i][0]);
		while (length--) {
			g_autofree char *part = redacted(cases[i][0], length, 0);

			assert_null(strpbrk(part, "Z7"));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_built_in_profile_parses_and_describes_itself),
		cmocka_unit_test(test_one_match_line_must_hold_whole),
		cmocka_unit_test(test_the_instance_comes_from_the_command_line),
		cmocka_unit_test(test_enums_and_constants_name_numbers),
		cmocka_unit_test(test_offsets_hold_only_for_the_listed_builds),
		cmocka_unit_test(test_an_unknown_build_is_never_read_by_offset),
		cmocka_unit_test(test_sql_loses_its_literals_wherever_it_was_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
