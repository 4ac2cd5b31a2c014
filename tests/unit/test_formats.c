/* Files of each version, kept in tests/formats, which every later release must read the same way.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail /* model/base.h has its own */

#include "profiles.h"
#include "record/recording.h"
#include "recordings.h"

static void test_a_version_1_profile_keeps_its_meaning(G_GNUC_UNUSED void **state)
{
	g_autoptr(Profile) profile = profile_load("tests/formats/v1.profile", NULL);

	assert_non_null(profile);

	g_autofree char *text = profile_text(profile);

	assert_string_equal(text, "root jobs::submit if=[arg2 (i32)]>-1 if=[&paused u8]==0 "
				  "to.job=[arg0][arg1 -2 i16] "
				  "trace=[arg3] id=[1] parent=[2] attr.db.query.text=[arg4 str]\n"
				  "root serve traceparent=[arg5 str] recv.call=[arg0]\n"
				  "span operator new from.job=[arg0][arg1 -2 i16] send.call=[ret] "
				  "attr.size=[arg0 +16 u32] attr.outcome=[ret (i32)]\n"
				  "mark queued if=[arg0]!=0 if=[arg1]<8 attr.stage=[0]\n"
				  "end 0x4a10 from.job=[arg0][arg1 -2 i16]\n");
}

static void assert_holds(const char *path, void (*stream)(event_fn *deliver, void *context))
{
	g_autoptr(Recording) recording = recording_open(path, NULL);
	g_autoptr(GString) expected = g_string_new(NULL);
	g_autoptr(GString) actual = g_string_new(NULL);

	assert_non_null(recording);
	stream(describe_event, expected);
	for (struct event *event; (event = recording_next(recording, NULL));)
		describe_event(event, actual);
	assert_string_equal(actual->str, expected->str);
	assert_false(recording_was_cut(recording));
}

static void test_each_version_1_record_keeps_its_meaning(G_GNUC_UNUSED void **state)
{
	assert_holds("tests/formats/every-event-v1.wspan", sample_stream_v1);
}

static void test_each_version_2_record_keeps_its_meaning(G_GNUC_UNUSED void **state)
{
	assert_holds("tests/formats/every-event-v2.wspan", sample_stream);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_version_1_profile_keeps_its_meaning),
		cmocka_unit_test(test_each_version_1_record_keeps_its_meaning),
		cmocka_unit_test(test_each_version_2_record_keeps_its_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
