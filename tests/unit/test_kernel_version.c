#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "attach/kernel_version.h"

static bool locks(const char *release)
{
	g_setenv("WAITSPAN_KERNEL_RELEASE", release, true);
	return kernel_version_locks_on_user_reads(kernel_version_running());
}

static void test_only_releases_without_the_fix_lock_on_user_reads(void **state G_GNUC_UNUSED)
{
	assert_true(locks("6.1"));
	assert_true(locks("6.1.35"));
	assert_false(locks("6.1.36"));
	assert_false(locks("6.1.300-rt1"));
	assert_true(locks("6.2.16"));
	assert_true(locks("6.3.9"));
	assert_false(locks("6.4"));
	assert_false(locks("7.0.1"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_releases_without_the_fix_lock_on_user_reads),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
