/* The recording format: what is written comes back, and what is damaged is refused. */
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <cmocka.h>
#undef fail /* model/base.h has its own */

#include "record/encode.h"
#include "record/recorder.h"
#include "recordings.h"

#define HEADER_BYTES sizeof(struct format_header)

static const struct event start = { 1, 0, EVENT_START, .start = { "host", "", MODE_ROOTS, false } };

static GString *read_all(int fd)
{
	GString *bytes = g_string_new(NULL);
	char buffer[65536];

	for (ssize_t length; (length = read(fd, buffer, sizeof(buffer))) > 0;)
		g_string_append_len(bytes, buffer, length);
	return bytes;
}

static GString *record(void (*stream)(event_fn *deliver, void *context))
{
	int fd = memfd_create("recording", 0);
	g_autoptr(Recorder) recorder =
		recorder_new(fd, &(struct recorder_options){ .name = "r", .may_wait = true });
	struct stat status;

	stream(recorder_append, recorder);
	assert_true(recorder_finish(recorder, NULL));
	assert_return_code(fstat(fd, &status), 0);
	assert_int_equal(status.st_mode & 0777, 0600);
	lseek(fd, 0, SEEK_SET);

	GString *bytes = read_all(fd);

	close(fd);
	return bytes;
}

static struct recording *open_bytes(const void *bytes, size_t length, GError **error)
{
	int fd = memfd_create("recording", 0);

	assert_int_equal(pwrite(fd, bytes, length, 0), length);
	return recording_open_fd(fd, "r", error);
}

static char *replay(const void *bytes, size_t length, bool *cut, GError **error)
{
	g_autoptr(Recording) recording = open_bytes(bytes, length, error);
	GString *text = g_string_new(NULL);

	for (struct event *event; recording && (event = recording_next(recording, error));)
		describe_event(event, text);
	*cut = recording && recording_was_cut(recording);
	return g_string_free(text, false);
}

static char *described(void (*stream)(event_fn *deliver, void *context))
{
	GString *text = g_string_new(NULL);

	stream(describe_event, text);
	return g_string_free(text, false);
}

/* Many blocks, then the largest record there can be. */
static void long_stream(event_fn *deliver, void *context)
{
	g_autofree char *name = g_strnfill(MAX_TEXT_BYTES, 'n');
	struct frame frames[MAX_STACK_FRAMES];

	sample_stream(deliver, context);
	for (uint32_t i = 0; i < 50000; i++)
		deliver(&(struct event){ 9 * SECOND + i, i, EVENT_SEND,
					 .message.outgoing = hash_mix(0, i) },
			context);
	for (unsigned i = 0; i < MAX_STACK_FRAMES; i++)
		frames[i] = (struct frame){ name, name, UINT64_MAX };
	deliver(&(struct event){ RECORDING_MAX_TIME, 0, EVENT_STACK,
				 .stack = { 1, MAX_STACK_FRAMES, frames } },
		context);
}

static void test_every_event_comes_back_as_it_was(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) file = record(long_stream);
	g_autofree char *expected = described(long_stream);
	bool cut;
	g_autofree char *actual = replay(file->str, file->len, &cut, NULL);

	assert_true(strcmp(actual, expected) == 0);
	assert_false(cut);
}

static void test_a_recording_opens_up_to_any_cut(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) file = record(sample_stream);
	g_autofree char *whole = described(sample_stream);
	size_t longest = 0;

	for (size_t length = RECORDING_MAGIC_BYTES; length < file->len; length++) {
		g_autoptr(GError) error = NULL;
		bool cut;
		g_autofree char *part = replay(file->str, length, &cut, &error);

		g_assert_no_error(error);
		assert_true(cut && g_str_has_prefix(whole, part) && strlen(part) >= longest);
		longest = strlen(part);
	}
	assert_int_equal(longest, strlen(whole));
}

static void test_a_flipped_bit_never_passes_for_the_whole_file(G_GNUC_UNUSED void **state)
{
	g_autoptr(GString) file = record(sample_stream);
	g_autofree char *whole = described(sample_stream);

	for (size_t i = 0; i < file->len; i++) {
		g_autoptr(GError) error = NULL;
		bool cut;

		file->str[i] ^= 4;

		g_autofree char *text = replay(file->str, file->len, &cut, &error);

		assert_true(cut || (error ? g_str_has_prefix(whole, text) : !strcmp(whole, text)));
		file->str[i] ^= 4;
	}
}

static char *replay_block(const uint8_t *block, const uint8_t *end, GError **error)
{
	char file[4096] = FORMAT_MAGIC "\1";
	size_t length = ZSTD_compress(file + HEADER_BYTES, sizeof(file) - HEADER_BYTES, block,
				      end - block, 1);
	bool cut;

	return replay(file, HEADER_BYTES + length, &cut, error);
}

static void test_unknown_records_and_trailing_fields_are_skipped(G_GNUC_UNUSED void **state)
{
	static const uint8_t later[] = { 0xac, 0x02, 4, 20, 0, 9, 9, TAG_FIRST_EVENT + EVENT_LOSS,
					 4,    2,    8, 9,  9 };
	uint8_t block[256];
	g_autofree char *text = replay_block(
		block, mempcpy(record_encode(block, &start, 0), later, sizeof(later)), NULL);

	assert_true(g_str_has_suffix(text, "\n 17 12 8\n"));
}

static void append_encoded(const struct event *event, void *end)
{
	*(uint8_t **)end = record_encode(*(uint8_t **)end, event, event->time);
}

static void test_events_that_break_a_promise_are_refused(G_GNUC_UNUSED void **state)
{
	static const struct probe_line line = { .role = ROLE_SPAN };
	static const struct probe_field stray = { FIELD_TO, 1, "k", NULL };
	static const struct value third = { 2, VALUE_NUMBER, .number = 0 },
				  text_key = { 1, VALUE_TEXT, .text = "" };
	const struct event broken[] = {
		start,
		{ .type = EVENT_PROBE, .probe = { 0, "again", .n_lines = 1, .lines = &line } },
		{ .type = EVENT_PROBE, .probe = { MAX_PROBES, "f", .n_lines = 1, .lines = &line } },
		{ .type = EVENT_PROBE, .probe = { 1, "f", NULL, 0, true, 1, 1, &line, &stray } },
		{ .type = EVENT_PROBE_STATE, .probe_state.probe = 1 },
		{ .type = EVENT_THREAD, .thread = { 1, 0, THREAD_TRACED + 1, "" } },
		{ .type = EVENT_OBJECT, .object = { .id = 0, .name = "" } },
		{ .type = EVENT_ENTER, .call.probe = 1 },
		{ .type = EVENT_ENTER, .call.lines = 4 },
		{ .type = EVENT_ENTER, .call = { .n_values = 1, .values = &third } },
		{ .type = EVENT_ENTER, .call = { .n_values = 1, .values = &text_key } },
		{ .type = EVENT_WAIT, .wait.object = 2 },
		{ .type = EVENT_WAIT, .wait.wake = 99 },
		{ .type = EVENT_WAIT, .wait.lock = 99 },
		{ .type = EVENT_UNREAD, .message.arrived = RECORDING_MAX_TIME },
		{ .type = EVENT_WAIT, .wait.start = INT64_MIN },
		{ .type = EVENT_SAMPLE, .sample.stack = 4 },
	};

	for (unsigned i = 0; i < G_N_ELEMENTS(broken); i++) {
		g_autoptr(GError) error = NULL;
		uint8_t block[2048],
			*end = record_encode(block, &(struct event){ 10 * SECOND, .type = 99 }, 0);

		sample_stream(append_encoded, &end);
		append_encoded(&broken[i], &end);
		g_free(replay_block(block, end, &error));
		assert_non_null(error);
		assert_true(g_str_has_prefix(error->message, "r is damaged after 28 events"));
	}
}

static void test_other_files_and_versions_are_named_as_such(G_GNUC_UNUSED void **state)
{
	g_autoptr(GError) other = NULL;
	g_autoptr(GError) newer = NULL;

	assert_null(open_bytes("{}", 2, &other));
	assert_non_null(strstr(other->message, "r is not a waitspan recording"));
	assert_null(open_bytes(FORMAT_MAGIC "\3\0\0\0", HEADER_BYTES, &newer));
	assert_non_null(strstr(newer->message, "version 3"));
}

static unsigned notices;

static void count_notice(G_GNUC_UNUSED const char *message)
{
	notices++;
}

static void test_a_full_disk_is_one_clear_error(G_GNUC_UNUSED void **state)
{
	int fd = open("/dev/full", O_WRONLY);
	g_autoptr(Recorder) recorder =
		recorder_new(fd, &(struct recorder_options){ "x.wspan", false, count_notice });
	g_autoptr(GError) error = NULL;

	long_stream(recorder_append, recorder);
	assert_false(recorder_finish(recorder, &error));
	assert_true(
		g_str_has_prefix(error->message, "cannot write x.wspan: No space left on device"));
	assert_int_equal(notices, 1);
	close(fd);
}

static void test_events_reach_the_file_within_a_second(G_GNUC_UNUSED void **state)
{
	int ends[2];

	assert_return_code(pipe(ends), 0);

	g_autoptr(Recorder) recorder =
		recorder_new(ends[1], &(struct recorder_options){ .name = "r" });

	recorder_append(&start, recorder);
	for (nanos_t time = 0; time <= 2 * SECOND; time += TICK_PERIOD)
		recorder_append(&(struct event){ .time = time, .type = EVENT_TICK }, recorder);

	g_autoptr(Recording) recording = recording_open_fd(ends[0], "r", NULL);

	alarm(60); /* ends the test if the read waits for what was never written */
	while (recording_next(recording, NULL)->time < SECOND)
		continue;
	alarm(0);
	close(ends[1]);
}

static void *finish_and_close(void *context)
{
	void **both = context;

	recorder_append(&(struct event){ .time = 2, .type = EVENT_TICK }, both[0]);
	recorder_finish(both[0], NULL);
	close(*(int *)both[1]);
	return NULL;
}

static void test_a_stalled_disk_costs_counted_events_and_no_time(G_GNUC_UNUSED void **state)
{
	uint64_t sent = 0, received = 0, counted = 0, losses = 0;
	int ends[2];

	assert_return_code(pipe(ends), 0);

	g_autoptr(Recorder) recorder =
		recorder_new(ends[1], &(struct recorder_options){ .name = "r" });

	recorder_append(&start, recorder);
	for (; recorder_events_dropped(recorder) < 1000; sent++)
		recorder_append(&(struct event){ 1, 1 + sent % 3, EVENT_SEND,
						 .message.outgoing = hash_mix(0, sent) },
				recorder);

	void *both[] = { recorder, &ends[1] };
	GThread *finisher = g_thread_new("finish", finish_and_close, both);
	g_autoptr(Recording) recording = recording_open_fd(ends[0], "r", NULL);

	for (struct event *event; (event = recording_next(recording, NULL));) {
		received += event->type == EVENT_SEND;
		losses += event->type == EVENT_LOSS;
		counted = event->type == EVENT_TICK ? event->tick.events_lost : counted;
	}
	g_thread_join(finisher);
	assert_false(recording_was_cut(recording));
	assert_int_equal(counted, 1000);
	assert_int_equal(received + counted, sent);
	assert_true(losses >= 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_event_comes_back_as_it_was),
		cmocka_unit_test(test_a_recording_opens_up_to_any_cut),
		cmocka_unit_test(test_a_flipped_bit_never_passes_for_the_whole_file),
		cmocka_unit_test(test_unknown_records_and_trailing_fields_are_skipped),
		cmocka_unit_test(test_events_that_break_a_promise_are_refused),
		cmocka_unit_test(test_other_files_and_versions_are_named_as_such),
		cmocka_unit_test(test_a_full_disk_is_one_clear_error),
		cmocka_unit_test(test_events_reach_the_file_within_a_second),
		cmocka_unit_test(test_a_stalled_disk_costs_counted_events_and_no_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
