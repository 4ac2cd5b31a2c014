#include "own_binary.h"

#include "binary/plan.h"

/* Each shape is written in assembly, so that no compiler can change it. */
#define BEGIN(name) ".type " name ", @function\n" name ":\n.cfi_startproc\n"
#define END(name) ".cfi_endproc\n.size " name ", . - " name "\n"
#define SHAPE(name, body) __asm__(".pushsection .text\n" BEGIN(name) body END(name) ".popsection\n")
#define NAMELESS(label, body)                                                 \
	__asm__(".pushsection .text\nint3\n" label ":\n.cfi_startproc\n" body \
		".cfi_endproc\n.popsection\n")
#define PUSH "push %rbx\n.cfi_def_cfa_offset 16\n"
#define POP "pop %rbx\n.cfi_def_cfa_offset 8\n"
#define IN_FRAME ".cfi_def_cfa_offset 16\n"

static void describe_site(GString *text, const struct function *function, const struct site *site)
{
	static const char *const exits[] = { "", " returns", " tail", " loops" };
	uint64_t distance = site->address - function->address;

	if (distance < function->size || (function->size == 0 && distance < 64))
		g_string_append_printf(text, "+%u", (unsigned)distance);
	else
		g_string_append(text, "cold");
	g_string_append_printf(text, "%s%s", site->enters ? " enters" : "", exits[site->exit]);
	if (site->condition != SITE_ALWAYS)
		g_string_append_printf(text, " if %d", site->condition);
	if (site->frame_base != FRAME_SP || site->frame_offset != 8)
		g_string_append_printf(text, " %s+%d", site->frame_base == FRAME_SP ? "sp" : "bp",
				       site->frame_offset);
}

static void assert_plan(const char *name, unsigned flags, const char *expected)
{
	const struct function *function = own_function(name);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) sites = plan_function(function, flags, &error);
	g_autoptr(GString) text = g_string_new(error ? error->message : "");

	for (unsigned i = 0; sites && i < sites->len; i++) {
		g_string_append(text, i ? ", " : "");
		describe_site(text, function, &g_array_index(sites, struct site, i));
	}
	assert_string_equal(text->str, expected);
}

SHAPE("shape_leaf", "ret\n");
SHAPE("shape_guarded", "endbr64\n" PUSH "call shape_leaf\ntest %eax,%eax\njne 1f\n" POP "ret\n"
		       "1:\n" IN_FRAME "call shape_leaf\nud2\n");

static void test_cheap_sites_replace_stepped_ones(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_guarded", 0, "+4 enters, +12 returns if 4 sp+16");
	assert_plan("shape_guarded", PLAN_PLAIN, "+0 enters, +15 returns");
	assert_plan("shape_guarded", PLAN_RETURN_VALUE, "+4 enters, +15 returns");
	assert_plan("shape_guarded", PLAN_ENTRY_ONLY, "+4 enters");
}

SHAPE("shape_either_way", "test %edi,%edi\nje 1f\nmov $1,%eax\n1: ret\n");

static void test_one_instruction_gets_one_site(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_leaf", 0, "+0 enters returns");
	assert_plan("shape_either_way", 0, "+2 enters returns");
}

SHAPE("shape_clobbers", "mov %rsi,%rdi\njmp shape_leaf\n");
SHAPE("shape_stores", "movq $0,(%rdi)\njmp shape_leaf\n");
SHAPE("shape_loop_head", "xor %eax,%eax\n1: push %rbx\npop %rbx\ndec %edi\njne 1b\nret\n");

static void test_entry_never_slides_past_a_change_or_into_a_loop(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_clobbers", 0, "+0 enters, +3 tail");
	assert_plan("shape_stores", PLAN_ENTRY_ONLY, "+0 enters");
	assert_plan("shape_loop_head", 0, "+0 enters, +8 returns");
}

SHAPE("shape_blocks", PUSH "test %edi,%edi\nje 1f\nsyscall\n1:" POP "ret\n");
SHAPE("shape_faults", PUSH "test %edi,%edi\nje 1f\nmov %eax,(%rsi)\n1:" POP "ret\n");

static void test_exit_never_moves_before_what_can_wait(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_blocks", 0, "+0 enters, +8 returns");
	assert_plan("shape_faults", 0, "+0 enters, +8 returns");
}

SHAPE("shape_again", "1: test %edi,%edi\njs shape_leaf\ndec %edi\njne 1b\njmp *%rsi\n");

static void test_tail_calls_and_jumps_to_the_entry_are_told_apart(void **state G_GNUC_UNUSED)
{
	const struct function *function = own_function("shape_again");
	g_autoptr(GArray) sites = plan_function(function, PLAN_PLAIN, NULL);
	const struct site *all = (void *)sites->data;

	assert_int_equal(sites->len, 4);
	assert_true(all[1].exit == SITE_TAIL && all[1].condition == 8);
	assert_true(all[2].exit == SITE_LOOPS && all[2].condition == 5);
	assert_true(all[3].exit == SITE_TAIL && !all[3].emulated);
}

SHAPE("shape_switch", "movslq (%rsi,%rdi,4),%rax\nadd %rsi,%rax\njmp *%rax\nret\nret\n");
SHAPE("shape_computed", "jmp *(%rsi,%rdi,8)\ninc %eax\nret\n");

#define TABLE PUSH "movslq (%rsi,%rdi,4),%rax\nadd %rsi,%rax\njmp *%rax\n"
SHAPE("shape_table_canary", TABLE "sub %fs:0x28,%rdx\njne 1f\n" POP "ret\n1: ud2\n");
SHAPE("shape_table_branch", TABLE "test %edi,%edi\njne 1f\n" POP "ret\n1: ud2\n");

static void test_with_a_jump_table_only_the_canary_stands_for_a_return(void **state G_GNUC_UNUSED)
{
	g_autoptr(GArray) canary = plan_function(own_function("shape_table_canary"), 0, NULL);
	g_autoptr(GArray) branch = plan_function(own_function("shape_table_branch"), 0, NULL);

	assert_true(canary->len == 2 && g_array_index(canary, struct site, 1).emulated);
	assert_true(branch->len == 2 && !g_array_index(branch, struct site, 1).emulated);
}

static void test_a_jump_table_is_no_exit(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_switch", 0, "+0 enters, +9 returns, +10 returns");
	assert_plan("shape_computed", 0, "an indirect jump in it may or may not leave it");
}

SHAPE("shape_split", PUSH "test %edi,%edi\njs shape_split.cold\ncall shape_leaf\n" POP "ret\n");
SHAPE("shape_split.cold", IN_FRAME "call shape_leaf\n" POP "ret\n");
SHAPE("shape_stripped", PUSH "test %edi,%edi\njs .Lcold\ncall shape_leaf\n" POP "ret\n");
NAMELESS(".Lcold", IN_FRAME "call shape_leaf\n" POP "ret\n");
SHAPE("shape_frameless", "test %edi,%edi\njs .Lrare\n.Lback: mov (%rsi),%eax\nret\n");
NAMELESS(".Lrare", "neg %edi\njmp .Lback\n");

static void test_cold_parts_belong_to_their_function_named_or_not(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_split", 0, "+0 enters, +11 returns, cold returns");
	assert_plan("shape_stripped", 0, "+0 enters, +11 returns, cold returns");
	assert_plan("shape_frameless", PLAN_PLAIN, "+0 enters, +6 returns");
}

SHAPE("shape_vector", "vmovdqu %xmm0,(%rdi)\nret\n");
SHAPE("shape_locked", "lock incl (%rdi)\nret\n");
SHAPE("shape_long_nop", "nopl 0(%rax,%rax,1)\nmov (%rdi),%eax\nret\n");
SHAPE("shape_overlaps", "test %edi,%edi\nje 1f+1\n1: lock incl (%rsi)\nret\n");
SHAPE("shape_host", "mov $0xc353,%eax\nret\n.type shape_astray, @function\n"
		    ".set shape_astray, shape_host + 1\n.size shape_astray, 2\n");
SHAPE("shape_runs_on", "inc %edi\n");
SHAPE("shape_with_data", "jmp 1f\n.byte 0xc3, 0xc3\n1: mov (%rdi),%eax\nret\n");

static void test_no_probe_goes_where_it_could_do_harm(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_vector", 0, "its first instruction (vmovdqu) is not safe to probe");
	assert_plan("shape_locked", 0, "its first instruction (lock inc) is not safe to probe");
	assert_plan("shape_long_nop", 0, "+4 enters, +6 returns");
	assert_plan("shape_overlaps", 0, "it jumps into the middle of an instruction");
	assert_plan("shape_overlaps", PLAN_ENTRY_ONLY, "+0 enters");
	assert_plan("shape_astray", PLAN_ENTRY_ONLY,
		    "its symbol points into the middle of an instruction");
	assert_plan("shape_runs_on", 0, "it runs on into the code after it");
	assert_plan("shape_with_data", 0, "+0 enters, +6 returns");
}

__asm__(".pushsection .text\n.type shape_unsized, @function\nshape_unsized:\n"
	"mov (%rdi),%eax\nret\n.byte 0xc3, 0xc3\n.popsection\n");

static void test_assembly_without_a_size_is_followed_from_its_entry(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_unsized", 0, "+0 enters, +2 returns");
}

SHAPE("shape_callee", "jmp shape_leaf\n");
SHAPE("shape_caller",
      PUSH "call shape_callee\n"
	   "mov $0,%eax\n.byte 0x48, 0xb8, 0xe8\n.long shape_callee - . - 4\n.byte 0x50, 0, 0\n"
	   "call shape_callee\nvmovdqu %xmm0,(%rdi)\n" POP "ret\n");

static void test_only_safe_places_after_real_calls_are_return_sites(void **state G_GNUC_UNUSED)
{
	const struct function *callee = own_function("shape_callee");
	const struct function *caller = own_function("shape_caller");
	g_autoptr(GArray) sites = plan_caller_returns(&callee, 1);
	struct site site;

	assert_int_equal(sites->len, 1);
	assert_int_equal(g_array_index(sites, struct site, 0).address, caller->address + 6);
	for (uint64_t at = 0; at < caller->size; at++)
		assert_int_equal(plan_return_site(caller->binary, caller->address + at, &site),
				 at == 6);
}

#define SPLITS_TO(label) PUSH "test %edi,%edi\njs " label "\ncall shape_leaf\n" POP "ret\n"
#define RETURNING_PART IN_FRAME "call shape_leaf\n" POP "ret\n"
#define NO_TABLES(name, body)                                                                   \
	__asm__(".pushsection .text\n.type " name ", @function\n" name ":\n" body ".size " name \
		", . - " name "\n.popsection\n")

SHAPE("shape_bolted", SPLITS_TO("shape_bolted.warm"));
SHAPE("shape_outlined", SPLITS_TO("rarely_run"));
SHAPE("shape_bolted.warm", RETURNING_PART);
SHAPE("rarely_run", RETURNING_PART);
SHAPE("shape_detour", "test %edi,%edi\njs detour\n.Lrejoin: mov (%rsi),%eax\nret\n");
SHAPE("detour", "neg %edi\njmp .Lrejoin\n");
NO_TABLES("shape_untabled",
	  "push %rbx\ntest %edi,%edi\njs untabled_rest\ncall shape_leaf\npop %rbx\nret\n");
NO_TABLES("untabled_rest", "call shape_leaf\npop %rbx\nret\n");

static void test_a_part_is_known_whatever_it_is_called(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_bolted", 0, "+0 enters, +11 returns, cold returns");
	assert_plan("shape_outlined", 0, "+0 enters, +11 returns, cold returns");
	assert_plan("shape_untabled", 0, "+0 enters, +11 returns, cold returns");
	assert_plan("shape_detour", PLAN_PLAIN, "+0 enters, +6 returns");
	assert_plan("rarely_run", 0,
		    "it is a part of another function, and runs in that one's frame");
}

/* One statement, so that they are in the unwind tables in this order. */
__asm__(".pushsection .text\n" BEGIN("shape_cases")
		TABLE END("shape_cases") "int3\n.cfi_startproc\n" RETURNING_PART
					 ".cfi_endproc\n" BEGIN("shape_neighbour") "ret\n" END(
						 "shape_neighbour") ".popsection\n");

static void test_a_part_that_only_a_table_leads_to_is_found(void **state G_GNUC_UNUSED)
{
	assert_plan("shape_cases", 0, "+0 enters, cold returns");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cheap_sites_replace_stepped_ones),
		cmocka_unit_test(test_one_instruction_gets_one_site),
		cmocka_unit_test(test_entry_never_slides_past_a_change_or_into_a_loop),
		cmocka_unit_test(test_exit_never_moves_before_what_can_wait),
		cmocka_unit_test(test_tail_calls_and_jumps_to_the_entry_are_told_apart),
		cmocka_unit_test(test_a_jump_table_is_no_exit),
		cmocka_unit_test(test_with_a_jump_table_only_the_canary_stands_for_a_return),
		cmocka_unit_test(test_cold_parts_belong_to_their_function_named_or_not),
		cmocka_unit_test(test_no_probe_goes_where_it_could_do_harm),
		cmocka_unit_test(test_assembly_without_a_size_is_followed_from_its_entry),
		cmocka_unit_test(test_only_safe_places_after_real_calls_are_return_sites),
		cmocka_unit_test(test_a_part_is_known_whatever_it_is_called),
		cmocka_unit_test(test_a_part_that_only_a_table_leads_to_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
