/* A request that is still waiting is followed to its lock's holder, or to where its message is. */
#include "tests/unit/play.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#include "model/outages.h"
#include "summary/status.h"

#define NOW (2000 * MS)
#define NEARLY_ALL (1900 * MS)
#define PREAD 17
#define FLOCK 73
#define HELD_BY(holder, address) ON_FUTEX(address, .lock = LOCK_MUTEX, .lock_holder = (holder))

/* The two ends of one connection, after this many bytes. */
#define OURS(bytes, ...) \
	((struct message_event){ 1, 2, bytes, 100, .flags = MESSAGE_POSITIONED, __VA_ARGS__ })
#define THEIRS(bytes, ...)                                                                       \
	((struct message_event){ 2, 1, bytes, 100, .flags = MESSAGE_POSITIONED | MESSAGE_SERVER, \
				 __VA_ARGS__ })

static void test_a_lock_leads_to_its_holder_and_not_to_a_fellow_victim(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	hit(&play, 100, FRONT, CALL, 0);
	hang(&play, 110, NOW, FRONT, HELD_BY(WORKER, 0x100));
	hang(&play, 90, NOW, TICKER, HELD_BY(WORKER, 0x100));
	hang(&play, 60, NOW, WORKER, HELD_BY(HELPER, 0x200));
	hang(&play, 50, NOW, HELPER, ON_DISK);

	const struct cause *cause = assert_blames(&play, ACTIVITY_DISK, "helper", NEARLY_ALL);

	assert_int_equal(cause->held, HELD_LOCK);
	assert_int_equal(cause->holder.tid, HELPER);
	assert_false(cause->is_deadlock);
	assert_int_equal(cause->doubt, DOUBT_NONE);
}

static void test_a_cycle_of_holders_is_a_deadlock(void **state G_GNUC_UNUSED)
{
	for (int alone = 0; alone < 2; alone++) {
		g_auto(Play) play = play_new();

		hit(&play, 100, FRONT, CALL, 0);
		hang(&play, 110, NOW, FRONT, HELD_BY(WORKER, 0x100));
		hang(&play, 60, NOW, WORKER, HELD_BY(alone ? WORKER : HELPER, 0x200));
		hang(&play, 50, NOW, HELPER, HELD_BY(WORKER, 0x100));
		assert_true(assert_blames(&play, ACTIVITY_PEER, "worker", NEARLY_ALL)->is_deadlock);
	}
}

static void test_a_wait_for_a_lock_that_times_out_is_the_holders(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, NOW, FRONT, CALL, 0);
	block(&play, 110, NOW - 10, FRONT, HELD_BY(HELPER, 0x100));
	hang(&play, 50, NOW - 20, HELPER, ON_DISK);
	assert_blames(&play, ACTIVITY_DISK, "helper", NEARLY_ALL);
}

static void test_a_holders_open_wait_is_judged_by_its_disk_until_now(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();
	struct event file = { .type = EVENT_OBJECT,
			      .object = { 9, OBJECT_FILE, "/log", "sdb", .disks = "sdb" } };
	struct event report = { .type = EVENT_DISK, .disk = { .length = 1, .name = "sdb" } };

	plan(&play, (struct planned){ 1, .event = file });
	for (int64_t i = 0; i < 10; i++)
		plan(&play, (struct planned){ 10 + i * MS, .event = report });
	call(&play, 100, NOW, FRONT, CALL, 0);
	block(&play, 110, NOW - 10, FRONT, HELD_BY(HELPER, 0x100));
	hang(&play, 50, NOW - 20, HELPER, WAIT(.syscall = FDATASYNC, .object = 9));
	assert_string_equal(assert_blames(&play, ACTIVITY_DISK, "helper", NEARLY_ALL)->object,
			    "/log");
}

static void test_a_read_at_a_memory_limit_is_not_blamed_on_its_own_load(void **state G_GNUC_UNUSED)
{
	static const struct disk_user self = { FRONT / 100, .name = "db", .bytes = 40 << 20,
					       .requests = 40 };
	struct event file = { .type = EVENT_OBJECT,
			      .object = { 9, OBJECT_FILE, "/data", "sdb", .disks = "sdb" } };
	struct event cgroup = { .type = EVENT_OBJECT, .object = { 10, OBJECT_OTHER, "/small" } };
	struct event report = { .type = EVENT_DISK,
				.disk = { .length = 100 * MILLISECOND,
					  .busy = 100 * MILLISECOND,
					  .latency = SECOND,
					  .bytes = self.bytes,
					  .bytes_waiting = (10ULL << 20) * 100 * MS,
					  .requests = 40,
					  .n_users = 1,
					  .name = "sdb",
					  .users = &self } };

	for (int is_limited = 0; is_limited < 2; is_limited++) {
		g_auto(Play) play = play_new();

		plan(&play, (struct planned){ 1, .event = file });
		plan(&play, (struct planned){ 1, .event = cgroup });
		plan(&play, (struct planned){ 90 * MS, .event = report });
		call(&play, 100, 91 * MS, FRONT, CALL, 0);
		block(&play, 110, 90 * MS, FRONT,
		      WAIT(.syscall = PREAD, .wake = WAKE_BLOCK, .object = 9,
			   .cgroup = is_limited ? 10 : 0));
		assert_int_equal(
			assert_blames(&play, ACTIVITY_DISK, "front", 89 * MS)->beneath.reason,
			is_limited ? REASON_NONE : REASON_OWN_LOAD);
	}
}

static void
test_a_holder_of_which_nothing_was_heard_is_not_said_to_compute(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, 100 * MS, FRONT, CALL, 0);
	block(&play, 110, 100 * MS - 10, FRONT, HELD_BY(HELPER, 0x100));
	assert_int_equal(assert_blames(&play, ACTIVITY_UNKNOWN, "helper", 99 * MS)->holder.tid,
			 HELPER);
}

static void
test_a_file_lock_names_its_process_and_not_its_main_threads_wait(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	hit(&play, 100, FRONT, CALL, 0);
	hang(&play, 110, NOW, FRONT,
	     WAIT(.syscall = FLOCK, .lock = LOCK_FILE, .lock_holder = REPLICA));
	hang(&play, 50, NOW, REPLICA, ASLEEP);
	assert_int_equal(assert_blames(&play, ACTIVITY_PEER, "replica", NEARLY_ALL)->holder.pid,
			 REPLICA / 100);
}

static void
test_a_usual_waker_is_a_stated_guess_and_only_if_it_is_at_work(void **state G_GNUC_UNUSED)
{
	for (int is_idle = 0; is_idle < 2; is_idle++) {
		g_auto(Play) play = play_new();

		block(&play, 1, 2 * MS, FRONT, ON_FUTEX(0x100, .waker = HELPER));
		block(&play, 3 * MS, 5 * MS, FRONT, ON_FUTEX(0x104, .waker = HELPER));
		hit(&play, 6 * MS, FRONT, CALL, 0);
		hang(&play, 7 * MS, NOW, FRONT, ON_FUTEX(0x100));
		hang(&play, 6 * MS, NOW, HELPER, is_idle ? ON_FUTEX(0x200) : ON_DISK);
		hang(&play, 1, NOW, WORKER, ON_DISK);

		const struct cause *cause =
			assert_blames(&play, is_idle ? ACTIVITY_UNKNOWN : ACTIVITY_DISK,
				      is_idle ? "front" : "helper", NEARLY_ALL);

		assert_int_equal(cause->doubt, is_idle ? DOUBT_NONE : DOUBT_USUAL_WAKER);
	}
}

static void test_the_only_other_request_at_work_holds_the_lock(void **state G_GNUC_UNUSED)
{
	for (int has_rival = 0; has_rival < 2; has_rival++) {
		g_auto(Play) play = play_new();

		hit(&play, 100, FRONT, CALL, 0);
		inner_call(&play, 110, 0, FRONT, LOCK);
		hang(&play, 120, NOW, FRONT, ON_FUTEX(0x100));
		hit(&play, 130, HELPER, CALL, 0);
		inner_call(&play, 140, 0, HELPER, ARRIVE);
		hang(&play, 150, NOW, HELPER, ON_DISK);
		/* Either a fellow victim, or another that might have it. */
		hit(&play, 160, WORKER, CALL, 0);
		inner_call(&play, 170, 0, WORKER, has_rival ? ARRIVE : LOCK);
		hang(&play, 180, NOW, WORKER, has_rival ? ASLEEP : ON_FUTEX(0x200));
		assert_blames(&play, has_rival ? ACTIVITY_UNKNOWN : ACTIVITY_DISK,
			      has_rival ? "front" : "helper", NEARLY_ALL);
	}
}

/* It has been blocked since before the attach, in these functions. */
static void hang_in(struct play *play, uint32_t tid, struct wait_event wait,
		    const struct frame frames[2])
{
	hang(play, 1, 50, tid, wait);
	plan(play,
	     (struct planned){ 50, .event = { .type = EVENT_STACK, .stack = { tid, 2, frames } } });
	plan(play, (struct planned){ 50, .event = { .tid = tid,
						    .type = EVENT_SAMPLE,
						    .sample = { at(1), tid, SAMPLE_WAIT } } });
	hang(play, 1, NOW, tid, wait);
}

static void test_a_holder_from_before_the_attach_is_found_by_its_stack(void **state G_GNUC_UNUSED)
{
	static const struct frame holding[] = { { "fdatasync", "db", 0 }, { "arrive", "db", 0 } },
				  waiting[] = { { "lock", "db", 0 }, { "arrive", "db", 0 } },
				  elsewhere[] = { { "fsync", "db", 0 }, { "checkpoint", "db", 0 } };
	g_auto(Play) play = play_new();

	hang_in(&play, HELPER, ON_DISK, holding);
	hang_in(&play, WORKER, ON_FUTEX(0x200), waiting);
	hang_in(&play, TICKER, ON_DISK, elsewhere);
	hit(&play, 100, FRONT, CALL, 0);
	inner_call(&play, 105, 0, FRONT, ARRIVE);
	plan(&play, (struct planned){ 110, { .tid = FRONT, .type = EVENT_ENTER }, LOCK, 0, 2 });
	hang(&play, 120, NOW, FRONT, ON_FUTEX(0x100));
	assert_int_equal(assert_blames(&play, ACTIVITY_DISK, "helper", NEARLY_ALL)->doubt,
			 DOUBT_GUESSED_READER);
}

static void test_a_queue_leads_to_its_named_thread_unless_that_has_idled(void **state G_GNUC_UNUSED)
{
	static const struct probe_line line = { .role = ROLE_MARK };
	static const struct probe_field fields[] = { { FIELD_FROM, 0, "job", NULL },
						     { FIELD_NEXT, 0, "", "helper" } };

	for (int has_idled = 0; has_idled < 2; has_idled++) {
		g_auto(Play) play = play_new();
		struct probe queued = { play.scene->n_probes++, "queued",       .n_lines = 1,
					.n_fields = 2,          .lines = &line, .fields = fields };

		scene_add(play.scene, 0, (struct event){ .type = EVENT_PROBE, .probe = queued });
		call(&play, 100, 110, FRONT, SUBMIT, 7);
		hit(&play, 120, WORKER, queued.id, 7);
		hang(&play, 130, NOW, WORKER, ON_FUTEX(0x100));
		hang(&play, 1, NOW, TICKER, ON_DISK);
		block(&play, 1, MS, HELPER, has_idled ? ON_FUTEX(0x200, .waker = TICKER) : ON_DISK);
		hang(&play, MS + 10, NOW, HELPER, ON_DISK);

		const struct cause *cause = &perform(&play)->cause;

		assert_int_equal(cause->activity, has_idled ? ACTIVITY_UNKNOWN : ACTIVITY_DISK);
		assert_int_equal(cause->doubt, has_idled ? DOUBT_NONE : DOUBT_NAMED_CONSUMER);
		assert_true(has_idled || cause->culprit.tid == HELPER);
	}
}

static void test_an_open_wait_is_a_sleep_if_its_profile_says_so(void **state G_GNUC_UNUSED)
{
	for (int is_timer = 0; is_timer < 2; is_timer++) {
		g_auto(Play) play = play_new();
		struct probe_line line = { ROLE_SPAN, .holder_is_timer = is_timer };
		struct probe nap = { play.scene->n_probes++, "nap", .timed = true, .n_lines = 1,
				     .lines = &line };

		scene_add(play.scene, 0, (struct event){ .type = EVENT_PROBE, .probe = nap });
		hit(&play, 100, FRONT, CALL, 0);
		inner_call(&play, 110, 0, FRONT, nap.id);
		hang(&play, 120, NOW, FRONT, ON_FUTEX(0x100));
		assert_int_equal(assert_blames(&play, is_timer ? ACTIVITY_SLEEP : ACTIVITY_UNKNOWN,
					       "front", NEARLY_ALL)
					 ->doubt,
				 DOUBT_NONE);
	}
}

static void test_an_open_wait_is_a_sleep_if_its_span_only_ever_timed_out(void **state G_GNUC_UNUSED)
{
	static const struct {
		int n_timeouts;
		uint32_t waker;
		enum activity cause;
	} cases[] = { { 2, 0, ACTIVITY_SLEEP },
		      { 1, 0, ACTIVITY_UNKNOWN },
		      { 2, HELPER, ACTIVITY_UNKNOWN } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(Play) play = play_new();
		int64_t time = 100;

		for (int k = 0; k < cases[i].n_timeouts + !!cases[i].waker; k++, time += 2 * MS) {
			inner_call(&play, time + 10, time + MS - 10, FRONT, ARRIVE);
			block(&play, time + 20, time + MS - 20, FRONT,
			      ON_FUTEX(0x200, .waker = k == cases[i].n_timeouts ? HELPER : 0));
		}
		hit(&play, 50, FRONT, CALL, 0);
		inner_call(&play, time + 10, 0, FRONT, ARRIVE);
		hang(&play, time + 20, NOW, FRONT, ON_FUTEX(0x100));
		assert_blames(&play, cases[i].cause, "front", NEARLY_ALL);
	}
}

static void test_a_timeout_and_a_loop_of_naps_state_their_doubt(void **state G_GNUC_UNUSED)
{
	for (int n_naps = 0; n_naps <= 10; n_naps += 5) {
		g_auto(Play) play = play_new();

		call(&play, 100, 101 * MS, FRONT, CALL, 0);
		for (int64_t i = 0; i < n_naps; i++)
			block(&play, 110 + i * 100 * MS / n_naps, (i + 1) * 100 * MS / n_naps,
			      FRONT, ASLEEP);
		if (!n_naps)
			block(&play, 110, 100 * MS, FRONT, ON_FUTEX(0x100));
		assert_int_equal(assert_blames(&play, ACTIVITY_SLEEP, "front", 98 * MS)->doubt,
				 !n_naps       ? DOUBT_TIMED_OUT
				 : n_naps == 5 ? DOUBT_NONE
					       : DOUBT_POLLED);
	}
}

static void test_a_hit_from_before_its_request_adds_no_time_to_it(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = scene_new(MODE_ROOTS, true);

	scene_thread(scene, FRONT, "front");
	scene_thread(scene, WORKER, "worker");

	uint32_t submit = scene_probe(scene, "root+", "submit", "to.job");
	uint32_t pass = scene_probe(scene, "mark", "pass", "from.job to.next");

	scene_enter(scene, 5 * MS, FRONT, submit, 1, 7);
	scene_exit(scene, 6 * MS, FRONT, submit, 1);
	scene_enter(scene, 1 * MS, WORKER, pass, 1, 7);
	scene_block(scene, 7 * MS, NOW, FRONT, 0);
	assert_int_equal(scene_finish(scene), 1);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_UNKNOWN), NOW - 5 * MS);
}

/* The front sends its 200th byte to osd.7, and has heard nothing since. */
static void ask_in_vain(struct play *play)
{
	add_bystanders(play);
	call(play, 100, 110, FRONT, SUBMIT, 7);
	hit(play, 120, FRONT, ASK_OSD, 7);
	bytes(play, 130, FRONT, EVENT_SEND, OURS(200));
	hang(play, 140, NOW, FRONT, POLL());
}

static void test_a_peer_that_is_not_traced_is_named_and_nobody_is_blamed(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	ask_in_vain(&play);
	hang(&play, 50, NOW, REPLICA, STOPPED);

	const struct cause *cause = assert_blames(&play, ACTIVITY_PEER, "osd.7", NEARLY_ALL);

	assert_string_equal(cause->awaited, "osd.7");
	assert_int_equal(cause->culprit.pid, 0);
}

static void test_a_traced_peer_is_stopped_or_held_up_or_has_not_got_it(void **state G_GNUC_UNUSED)
{
	const struct {
		struct wait_event wait;
		enum event_type bytes; /* what became of the message there */
		enum activity activity;
		const char *thread;
	} cases[] = {
		{ STOPPED, EVENT_UNREAD, ACTIVITY_STOPPED, "replica" },
		{ ON_DISK, EVENT_UNREAD, ACTIVITY_DISK, "replica" },
		{ ON_DISK, EVENT_RECEIVE, ACTIVITY_DISK, "replica" },
		{ POLL(), EVENT_RECEIVE, ACTIVITY_PEER, "osd.7" },
		{ ON_DISK, EVENT_TICK, ACTIVITY_NETWORK, "osd.7" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(Play) play = play_new();

		ask_in_vain(&play);
		bytes(&play, 50, REPLICA, EVENT_RECEIVE, THEIRS(100));
		if (cases[i].bytes == EVENT_RECEIVE)
			bytes(&play, 150, REPLICA, EVENT_RECEIVE, THEIRS(200));
		else if (cases[i].bytes == EVENT_UNREAD)
			bytes(&play, NOW, REPLICA, EVENT_UNREAD, THEIRS(200, .arrived = at(200)));
		hang(&play, 160, NOW, REPLICA, cases[i].wait);
		assert_string_equal(
			assert_blames(&play, cases[i].activity, cases[i].thread, NEARLY_ALL)
				->awaited,
			"osd.7");
	}
}

static void test_a_peer_is_not_blamed_while_its_answer_may_lie_unread(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, 110, FRONT, SUBMIT, 7);
	hit(&play, 120, FRONT, ASK_OSD, 7);
	bytes(&play, 130, FRONT, EVENT_SEND, OURS(200));
	hang(&play, 140, NOW, FRONT, ON_DISK);
	bytes(&play, NOW, FRONT, EVENT_UNREAD, OURS(100, .arrived = at(500)));
	assert_null(assert_blames(&play, ACTIVITY_DISK, "front", NEARLY_ALL)->awaited);
}

static void
test_unread_bytes_are_a_request_only_while_their_reader_is_held_up(void **state G_GNUC_UNUSED)
{
	const struct {
		struct wait_event wait;
		bool is_read;
		uint32_t n_requests;
	} cases[] = { { ON_DISK, false, 1 }, { POLL(), false, 0 }, { ON_DISK, true, 0 } };

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(Play) play = play_new();

		bytes(&play, 50, REPLICA, EVENT_RECEIVE, THEIRS(100));
		hang(&play, 60, NOW, REPLICA, cases[i].wait);
		bytes(&play, NOW, REPLICA, EVENT_UNREAD, THEIRS(200, .arrived = at(50 * MS)));
		if (cases[i].is_read)
			bytes(&play, NOW + 150 * MS, REPLICA, EVENT_RECEIVE, THEIRS(200));
		call(&play, NOW + 160 * MS, NOW + 161 * MS, FRONT, CALL, 0);

		const struct trace *slowest = perform(&play);

		assert_int_equal(play.scene->traces->len - 1, cases[i].n_requests);
		if (cases[i].n_requests) {
			assert_string_equal(trace_span(slowest, 0)->name, "unread");
			assert_int_equal(trace_span(slowest, 0)->start, at(50 * MS));
			assert_int_equal(slowest->cause.activity, ACTIVITY_DISK);
		}
	}
}

static void test_a_stop_and_an_exit_are_said_though_no_request_saw_them(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();
	g_autoptr(Overview) overview = overview_new();

	call(&play, 10, 20, FRONT, CALL, 0);
	block(&play, 100 * MS, 600 * MS, FRONT, STOPPED);
	block(&play, 100 * MS, 600 * MS + 5, WORKER, STOPPED);
	block(&play, 700 * MS, 701 * MS, FRONT, STOPPED);
	plan(&play,
	     (struct planned){ 800 * MS, .event = { .tid = CLIENT, .type = EVENT_THREAD_EXIT } });
	hang(&play, 500 * MS, NOW, REPLICA, STOPPED);
	perform(&play);
	status_report(play.scene->model, overview);

	const struct trouble *troubles = (void *)overview->troubles->data;

	assert_int_equal(overview->troubles->len, 3);
	assert_string_equal(troubles[0].summary, "replica (2) has been stopped for 1.50 s");
	assert_string_equal(troubles[1].summary, "client (3) exited");
	assert_string_equal(troubles[2].summary, "front (1) was stopped for 500 ms");
}

static void test_stops_past_the_limit_are_counted(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();
	g_autoptr(Overview) overview = overview_new();

	call(&play, 10, 20, FRONT, CALL, 0);
	for (nanos_t i = 1; i <= MAX_OUTAGES + 3; i++)
		block(&play, i * 1000 * MS, (i * 1000 + 300) * MS, FRONT, STOPPED);
	perform(&play);
	status_report(play.scene->model, overview);
	assert_int_equal(overview->troubles->len, MAX_OUTAGES);
	assert_int_equal(overview->counters.outages_dropped, 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_lock_leads_to_its_holder_and_not_to_a_fellow_victim),
		cmocka_unit_test(test_a_cycle_of_holders_is_a_deadlock),
		cmocka_unit_test(test_a_wait_for_a_lock_that_times_out_is_the_holders),
		cmocka_unit_test(test_a_read_at_a_memory_limit_is_not_blamed_on_its_own_load),
		cmocka_unit_test(test_a_holder_of_which_nothing_was_heard_is_not_said_to_compute),
		cmocka_unit_test(test_a_file_lock_names_its_process_and_not_its_main_threads_wait),
		cmocka_unit_test(test_a_usual_waker_is_a_stated_guess_and_only_if_it_is_at_work),
		cmocka_unit_test(test_a_holders_open_wait_is_judged_by_its_disk_until_now),
		cmocka_unit_test(test_the_only_other_request_at_work_holds_the_lock),
		cmocka_unit_test(test_a_holder_from_before_the_attach_is_found_by_its_stack),
		cmocka_unit_test(test_a_queue_leads_to_its_named_thread_unless_that_has_idled),
		cmocka_unit_test(test_an_open_wait_is_a_sleep_if_its_profile_says_so),
		cmocka_unit_test(test_an_open_wait_is_a_sleep_if_its_span_only_ever_timed_out),
		cmocka_unit_test(test_a_hit_from_before_its_request_adds_no_time_to_it),
		cmocka_unit_test(test_a_timeout_and_a_loop_of_naps_state_their_doubt),
		cmocka_unit_test(test_a_peer_that_is_not_traced_is_named_and_nobody_is_blamed),
		cmocka_unit_test(test_a_traced_peer_is_stopped_or_held_up_or_has_not_got_it),
		cmocka_unit_test(test_a_peer_is_not_blamed_while_its_answer_may_lie_unread),
		cmocka_unit_test(
			test_unread_bytes_are_a_request_only_while_their_reader_is_held_up),
		cmocka_unit_test(test_a_stop_and_an_exit_are_said_though_no_request_saw_them),
		cmocka_unit_test(test_stops_past_the_limit_are_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
