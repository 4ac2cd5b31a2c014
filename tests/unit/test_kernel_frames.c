#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "model/kernel_frames.h"

static enum reason reason_of(const char *functions)
{
	g_auto(GStrv) names = g_strsplit(functions, " ", -1);
	struct frame frames[8] = { 0 };
	struct stack stack = { .frames = frames, .n_frames = g_strv_length(names) };

	for (uint32_t i = 0; i < stack.n_frames; i++)
		frames[i].function = names[i];
	return kernel_frames_reason(&stack);
}

/* The second is as Linux 6.1 gives it. */
static void test_a_paused_write_is_known_with_or_without_the_scheduler(void **state G_GNUC_UNUSED)
{
	assert_int_equal(reason_of("schedule io_schedule_timeout balance_dirty_pages vfs_write"),
			 REASON_DIRTY_PAGES);
	assert_int_equal(reason_of("balance_dirty_pages generic_perform_write vfs_write"),
			 REASON_DIRTY_PAGES);
	assert_int_equal(reason_of("io_schedule folio_wait_bit generic_perform_write vfs_write"),
			 REASON_NONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_paused_write_is_known_with_or_without_the_scheduler),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
