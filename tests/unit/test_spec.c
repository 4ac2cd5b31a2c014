/* The probe language: what expressions, SPECs and mistakes turn into. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail /* model/base.h has its own */

#include "profiles.h"

static void assert_expr(const char *preamble, const char *expr, const char *steps)
{
	g_autofree char *text = g_strdup_printf("%s\nspan f attr.x=%s", preamble, expr);
	g_autoptr(Profile) profile = parsed(text);
	g_autofree char *actual = expr_text(profile_line(profile, 0)->fields[0].exprs);

	assert_string_equal(actual, steps);
}

static void assert_mistake(const char *text, const char *start)
{
	g_autoptr(GError) error = NULL;

	assert_null(profile_parse("p", text, strlen(text), &error));
	assert_int_equal(error->code, ERROR_USAGE);
	error->message[strnlen(error->message, strlen(start))] = 0;
	assert_string_equal(error->message, start);
}

static void test_expressions_become_chains_of_steps(G_GNUC_UNUSED void **state)
{
	assert_expr("", "arg5", "arg5");
	assert_expr("", "u16(u64(u64(arg1)+0xe0)+0x28)", "arg1 u64 +224 u64 +40 u16");
	assert_expr("", "(i32)ret", "ret (i32)");
	assert_expr("", "(u8)arg0+1", "arg0 (u8) +1");
	assert_expr("", "(u8)(arg0+1)", "arg0 +1 (u8)");
	assert_expr("", "(i8(arg0))", "arg0 i8");
	assert_expr("", "arg0+8-24+0", "arg0 -16");
	assert_expr("", "arg0+8-8", "arg0");
	assert_expr("", "010+0x10", "26");
	assert_expr("", "-1", "-1");
	assert_expr("", "str(u64(&ns::name+8))", "&ns::name +8 u64 str");
	assert_expr("", "(u16)arg1->px->header.tid", "arg1 ->px ->header.tid (u16)");
}

static void test_lets_expand_with_their_argument(G_GNUC_UNUSED void **state)
{
	assert_expr("let m = u64(arg1)", "u16(m+2)", "arg1 u64 +2 u16");
	assert_expr("let a(p) = u64(p+8)\nlet b(p) = str(a(a(p)))", "b(arg2+1)",
		    "arg2 +9 u64 +8 u64 str");

	g_autoptr(Profile) profile =
		parsed("let id(op) = u64(op), u32(op+8)\nmark f to.k=id(arg1),7");
	g_autofree char *text = profile_text(profile);

	assert_string_equal(text, "mark f to.k=[arg1 u64][arg1 +8 u32][7]\n");
}

static void test_targets_split_at_the_first_single_colon(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = parsed("span a::b\n"
					    "span /lib/x.so.2:a::b*\n"
					    "span x:\"operator new\"\n"
					    "mark postgres:usdt:postgresql:query__start\n"
					    "mark usdt:a:b\n"
					    "span x:0x4A10\n"
					    "span a::name[abi:cxx11]\n"
					    "span a::operator==");
	const struct spec_line *line = profile_line(profile, 0);

	assert_null(line[0].file);
	assert_string_equal(line[0].function, "a::b");
	assert_string_equal(line[1].file, "/lib/x.so.2");
	assert_string_equal(line[1].function, "a::b*");
	assert_string_equal(line[2].function, "operator new");
	assert_int_equal(line[3].target, TARGET_USDT);
	assert_string_equal(line[3].file, "postgres");
	assert_string_equal(line[3].provider, "postgresql");
	assert_string_equal(line[3].function, "query__start");
	assert_null(line[4].file);
	assert_int_equal(line[5].target, TARGET_ADDRESS);
	assert_int_equal(line[5].address, 0x4a10);
	assert_null(line[6].file);
	assert_string_equal(line[7].origin, "p:8");
}

static void test_command_line_specs_make_one_profile(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_new();
	g_autoptr(GError) error = NULL;

	assert_true(profile_add_spec(profile, ROLE_ROOT,
				     "submit if=(i32)arg1>-2 \\\n trace=arg0 id=1 traceparent=arg2",
				     NULL));
	assert_false(profile_has_keys(profile));
	assert_true(profile_add_spec(profile, ROLE_END, "complete from.job=arg0", NULL));
	assert_true(profile_has_keys(profile));
	assert_true(profile_has_role(profile, ROLE_END));
	assert_false(profile_has_role(profile, ROLE_SPAN));
	assert_false(profile_add_spec(profile, ROLE_SPAN, "f attr.x=u32(arg9)", &error));
	assert_true(g_str_has_prefix(error->message, "--span:1:14: unknown name \"arg9\""));
	assert_true(g_str_has_suffix(error->message, "\n  f attr.x=u32(arg9)\n               ^"));

	g_autofree char *text = profile_text(profile);

	assert_string_equal(
		text, "root submit if=[arg1 (i32)]>-2 trace=[arg0] id=[1] traceparent=[arg2 str]\n"
		      "end complete from.job=[arg0]\n");
}

static void test_the_way_a_file_was_saved_or_spaced_changes_nothing(G_GNUC_UNUSED void **state)
{
	static const char *const variants[] = {
		"root f if=arg0==2 to.k=u32(arg1+8),1\nend g from.k=arg0,1\n",
		"\xef\xbb\xbfroot f if=arg0==2 \\\r\n\tto.k=u32(arg1+8),1\r\n\r\nend g "
		"from.k=arg0,1",
		"root f if=arg0==2 to.k=u32(arg1+8),1\rend g from.k=arg0,1\r",
		"  ROOT f  If = ARG0 == 0X2  TO.k = U32( arg1 + 8 ) , 1  # why\n#\nEnd\xc2\xa0g "
		"from.k=arg0,1 \\",
		"root f\\ \n # a comment \\\n if=arg0==2 \\ # another\n to.k=u32(arg1+8),1\nend "
		"'g' from.k=arg0,1",
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(variants); i++) {
		g_autoptr(Profile) profile = parsed(variants[i]);
		g_autofree char *text = profile_text(profile);

		assert_string_equal(
			text,
			"root f if=[arg0]==2 to.k=[arg1 +8 u32][1]\nend g from.k=[arg0][1]\n");
	}
}

static void test_a_mistake_is_named_with_its_line_and_column(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "# only\n", "p:1:1: the profile has no root" },
		{ "\nspam f", "p:2:1: a line starts with" },
		{ "span", "p:1:5: expected a function" },
		{ "span to.k=arg0", "p:1:6: expected a function before" },
		{ "span lib: f", "p:1:6: expected FILE:FUNCTION" },
		{ "span \"a b", "p:1:6: this quote is not closed" },
		{ "span usdt:a", "p:1:6: expected usdt:PROVIDER:NAME" },
		{ "span 4010", "p:1:6: expected an address" },
		{ "span f timed=no", "p:1:8: timed=no belongs on a root" },
		{ "root f timed=yes", "p:1:14: expected no" },
		{ "root f timed=no attr.a=ret", "p:1:24: this line probes one point" },
		{ "span f \\\n  atr.x=1", "p:2:3: expected a field" },
		{ "span f attr=1", "p:1:8: expected attr.NAME=" },
		{ "span \xc3\xa9 attr.x=u8(arg0", "p:1:22: expected \")\"" },
		{ "span f attr.x=1 attr.x=2", "p:1:17: the line has this field" },
		{ "span f attr.x=1,2", "p:1:15: expected one value" },
		{ "span f attr.x=18446744073709551616", "p:1:15: this number does not fit" },
		{ "span f attr.x=arg0+1.5", "p:1:20: expected a whole number" },
		{ "span f attr.x=str(arg0)+1", "p:1:24: str() gives text" },
		{ "span f attr.x=u64(arg0)->a", "p:1:24: \"->\" needs a type" },
		{ "span f attr.waitspan.kind=1", "p:1:8: attributes that start with" },
		{ "span f if=arg0=1", "p:1:15: expected ==" },
		{ "span f if=arg0<=1", "p:1:15: expected ==" },
		{ "span f if=arg0==str(arg1)", "p:1:17: a condition tests" },
		{ "learn at from 16 to 8 if=u8(it)==1", "p:1:10: expected a rising range" },
		{ "learn at from 8 to 16", "p:1:22: expected 1 to 4 conditions" },
		{ "learn at from 8 to 16 if=u8(it)==1\nmark f attr.x=at",
		  "p:2:15: a learned offset is" },
		{ "mark f attr.x=it", "p:1:15: unknown name" },
		{ "mark f attr.x=unwrap(arg0, glob)", "p:1:28: expected a glob" },
		{ "span f title=x", "p:1:8: only a root" },
		{ "span f kind=let_go", "p:1:13: expected long_poll" },
		{ "state \"waiting\"", "p:1:7: expected some text in quotes" },
		{ "span f if=ret==1", "p:1:11: a condition tests" },
		{ "span f from.k=ret", "p:1:15: this field is needed at" },
		{ "mark f attr.x=ret", "p:1:15: this line probes one point" },
		{ "span f to.k=str(arg0)", "p:1:13: expected a number" },
		{ "span f trace=1", "p:1:8: only a root" },
		{ "root f to.k=1,2\nend g from.k=1", "p:2:14: the key \"k\" is a list of 1" },
		{ "root f to.k=1,2,3,4,5,6,7", "p:1:25: a list can have at most 6" },
		{ "let a = a", "p:1:9: unknown name" },
		{ "let ret = 1", "p:1:5: this name is taken" },
		{ "let a = 1,2\nspan f to.k=a+1", "p:2:14: expected one value" },
		{ "let a(p) = u64(u64(u64(p)))\nspan f to.k=a(a(a(a(a(a(1))))))",
		  "p:2:13: an expression can have" },
		{ "let a = arg0+1 or str(arg0)", "p:1:16: either both sides" },
		{ "enum e 1=a 1=b", "p:1:12: this number has a name" },
		{ "redact sql querry\nroot f attr.query=str(arg0)", "p:1:12: no line has this" },
		{ "version 2", "p:1:9: this waitspan reads version 1" },
		{ "build-id xyz", "p:1:10: expected a build id" },
		{ "service a b", "p:1:11: expected the end" },
		{ "instance osd -i", "p:1:10: expected a name with {}" },
		{ "span f\n\xff\xfe", "p:2:1: this is not UTF-8" },
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_mistake(cases[i][0], cases[i][1]);
}

static void test_a_message_carries_no_terminal_escape(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) error = NULL;

	assert_null(profile_parse("p", "span \033[2J ?", 11, &error));
	assert_null(strchr(error->message, '\033'));
}

static void test_past_a_limit_comes_a_refusal(G_GNUC_UNUSED void **state)
{
	g_autofree char *nested = g_strnfill(100000, '(');
	g_autofree char *deep = g_strconcat("span f attr.x=", nested, NULL);
	g_autoptr(GString) many = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	assert_mistake(deep, "p:1:47: nested more than 32 deep");
	for (unsigned i = 0; i <= MAX_PROFILE_LINES; i++)
		g_string_append(many, "span f\n");
	assert_mistake(many->str, "p:4097:6: a profile can have at most 4096");
	assert_null(profile_load("/dev/zero", &error));
	assert_non_null(strstr(error->message, "is too long"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_expressions_become_chains_of_steps),
		cmocka_unit_test(test_lets_expand_with_their_argument),
		cmocka_unit_test(test_targets_split_at_the_first_single_colon),
		cmocka_unit_test(test_command_line_specs_make_one_profile),
		cmocka_unit_test(test_the_way_a_file_was_saved_or_spaced_changes_nothing),
		cmocka_unit_test(test_a_mistake_is_named_with_its_line_and_column),
		cmocka_unit_test(test_a_message_carries_no_terminal_escape),
		cmocka_unit_test(test_past_a_limit_comes_a_refusal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
