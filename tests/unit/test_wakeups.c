/* Only the last wake-up counts, and it must be tied to the request. Each scene has a bystander. */
#include "tests/unit/play.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#define SEEDS 200

/*
 * The thread waits from `from` to `to`, and `last` ends that. If there is a `noise`, it is woken in
 * between: by timeouts and signals, and if it `serves` also by others, whose requests it handles.
 */
static void long_wait(struct play *play, GRand *noise, int64_t from, int64_t to, uint32_t tid,
		      struct wait_event last, bool serves)
{
	for (int left = noise ? g_rand_int_range(noise, 1, 9) : 0; left && to - from > 4 * MS;
	     left--) {
		int64_t woken = g_rand_int_range(noise, from + MS, to - 2 * MS);
		struct wait_event wait = { .syscall = last.syscall, .futex = last.futex };
		int kind = g_rand_int_range(noise, 0, serves ? 5 : 2);

		wait.waker = kind == 1 || kind == 2 ? CLIENT : kind == 3 ? TICKER : 0;
		wait.wake = kind == 4 && !last.futex ? WAKE_NETWORK : WAKE_NONE;
		wait.flags = kind == 1 ? WAIT_SIGNALLED : 0;
		block(play, from, woken, tid, wait);
		if (kind >= 2) {
			uint64_t job = 1000 + play->events->len;

			call(play, woken + 10, woken + 20, tid, SUBMIT, job);
			hit(play, woken + 30, tid, COMPLETE, job);
		}
		from = woken + 50;
		last.futex ^= last.futex && !last.lock ? 4 : 0;
	}
	block(play, from, to, tid, last);
}

/* Each of these plants a cause of about 100 ms, with or without noise. */

static void slow_stage(struct play *play, GRand *noise)
{
	call(play, 100, 110, FRONT, SUBMIT, 1);
	block(play, 1, 120, HELPER, ON_FUTEX(0x100, .waker = FRONT));
	block(play, 130, 100 * MS, HELPER, ON_DISK);
	long_wait(play, noise, 1, 100 * MS + 10, WORKER, ON_FUTEX(0x200, .waker = HELPER), true);
	long_wait(play, noise, 120, 100 * MS + 20, FRONT, POLL(.waker = WORKER), true);
	hit(play, 100 * MS + 30, FRONT, COMPLETE, 1);
}

static void lost_packet(struct play *play, GRand *noise)
{
	call(play, 100, 110, FRONT, SUBMIT, 1);
	hit(play, 120, FRONT, ASK, 1);
	long_wait(play, noise, 1, 100 * MS, REPLICA, POLL(.wake = WAKE_NETWORK), true);
	call(play, 100 * MS + 10, 100 * MS + 20, REPLICA, SERVE, 1);
	hit(play, 100 * MS + 30, REPLICA, ANSWER, 1);
	long_wait(play, noise, 130, 100 * MS + 40, FRONT, POLL(.waker = REPLICA), true);
	hit(play, 100 * MS + 50, FRONT, ACKED, 1);
}

/* The sender writes the message only once the connection has room again. */
static void full_connection(struct play *play, GRand *noise)
{
	call(play, 100, 110, FRONT, SUBMIT, 1);
	hit(play, 120, FRONT, ASK, 1);
	long_wait(play, noise, 130, 100 * MS - 10, FRONT, POLL(.wake = WAKE_NETWORK), true);
	long_wait(play, noise, 1, 100 * MS, REPLICA, POLL(.waker = FRONT), true);
	call(play, 100 * MS + 10, 100 * MS + 20, REPLICA, SERVE, 1);
	hit(play, 100 * MS + 30, REPLICA, ANSWER, 1);
	hit(play, 100 * MS + 50, FRONT, ACKED, 1);
}

static void frozen_unprobed_replica(struct play *play, GRand *noise)
{
	call(play, 100, 110, FRONT, SUBMIT, 1);
	hit(play, 120, FRONT, ASK, 1);
	block(play, 50, 99 * MS, REPLICA, STOPPED);
	/* It is awake for another reason as it finds the reply to send. */
	block(play, 99 * MS + 10, 100 * MS, REPLICA, POLL(.waker = CLIENT));
	long_wait(play, noise, 130, 100 * MS + 40, FRONT, POLL(.waker = REPLICA), true);
	hit(play, 100 * MS + 50, FRONT, ACKED, 1);
}

static void timed_waits_for_a_holder(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 50, 100 * MS, HELPER, ON_DISK);
	long_wait(play, noise, 110, 100 * MS + 10, FRONT, ON_FUTEX(0x100, .waker = HELPER), false);
}

static void join_of_pooled_workers(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 1, 110, WORKER, ON_FUTEX(0x100, .waker = FRONT));
	block(play, 1, 120, HELPER, ON_FUTEX(0x100, .waker = FRONT));
	block(play, 130, 80 * MS, WORKER, ASLEEP);
	block(play, 130, 100 * MS, HELPER, ON_DISK);
	long_wait(play, noise, 140, 80 * MS + 10, FRONT, ON_FUTEX(0x200, .waker = WORKER), false);
	long_wait(play, noise, 81 * MS, 100 * MS + 10, FRONT, ON_FUTEX(0x300, .waker = HELPER),
		  false);
}

/* The lock goes from the helper to a thread that never waited for it, and only then to us. */
static void lock_that_changes_hands(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 50, 99 * MS, HELPER, ON_DISK);
	block(play, 60, 99 * MS + 10, WORKER, ON_FUTEX(0x100, .waker = HELPER, .lock = LOCK_MUTEX));
	long_wait(play, noise, 110, 100 * MS + 10, FRONT,
		  ON_FUTEX(0x100, .waker = TICKER, .lock = LOCK_MUTEX), false);
}

/* Another thread broadcasts on the same condition variable, for reasons of its own. */
static void condition_shared_with_a_ticker(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 50, 100 * MS, HELPER, ON_DISK);
	long_wait(play, noise, 110, 90 * MS, FRONT, ON_FUTEX(0x100, .waker = TICKER), false);
	long_wait(play, noise, 90 * MS + 50, 100 * MS + 10, FRONT, ON_FUTEX(0x100, .waker = HELPER),
		  false);
}

/* With no key between them, the request waits for an event loop that others wake too. */
static void event_loop_with_other_clients(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 50, 100 * MS, REPLICA, ON_DISK);
	block(play, 1, 70 * MS, WORKER, POLL(.waker = CLIENT));
	long_wait(play, noise, 70 * MS + 50, 100 * MS + 10, WORKER, POLL(.waker = REPLICA), false);
	block(play, 110, 100 * MS + 20, FRONT, ON_FUTEX(0x100, .waker = WORKER));
}

/* The last of a group wakes the rest. It came late, from a pool, and waited for the same leader. */
static void group_that_a_latecomer_ends(struct play *play, GRand *noise)
{
	call(play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(play, 50, 100 * MS - 20, HELPER, ON_DISK);
	long_wait(play, noise, 1, 90 * MS, WORKER, ON_FUTEX(0x300, .waker = TICKER), false);
	call(play, 90 * MS + 10, 100 * MS + 40, WORKER, CALL, 0);
	block(play, 90 * MS + 20, 100 * MS, WORKER, ON_FUTEX(0x200, .waker = HELPER));
	long_wait(play, noise, 110, 100 * MS + 10, FRONT, ON_FUTEX(0x100, .waker = WORKER), false);
}

static const struct planted {
	void (*write)(struct play *play, GRand *noise);
	enum activity activity;
	const char *thread;
} planted[] = {
	{ slow_stage, ACTIVITY_DISK, "helper" },
	{ lost_packet, ACTIVITY_NETWORK, "replica" },
	{ full_connection, ACTIVITY_NETWORK, "replica" },
	{ frozen_unprobed_replica, ACTIVITY_STOPPED, "replica" },
	{ timed_waits_for_a_holder, ACTIVITY_DISK, "helper" },
	{ join_of_pooled_workers, ACTIVITY_DISK, "helper" },
	{ group_that_a_latecomer_ends, ACTIVITY_DISK, "helper" },
	{ lock_that_changes_hands, ACTIVITY_DISK, "helper" },
	{ condition_shared_with_a_ticker, ACTIVITY_DISK, "helper" },
	{ event_loop_with_other_clients, ACTIVITY_DISK, "replica" },
};

static void test_unrelated_wake_ups_and_requests_never_change_a_cause(void **state G_GNUC_UNUSED)
{
	for (size_t i = 0; i < G_N_ELEMENTS(planted); i++) {
		for (uint32_t seed = 0; seed < SEEDS; seed++) {
			g_autoptr(GRand) noise = seed ? g_rand_new_with_seed(seed) : NULL;
			g_auto(Play) play = play_new();

			add_bystanders(&play);
			planted[i].write(&play, noise);
			assert_blames(&play, planted[i].activity, planted[i].thread, 98 * MS);
		}
	}
}

/* The worker idles for 90 ms of the gap, is woken by a client, and then waits as given. */
static void gap_that_ends_with(struct play *play, struct wait_event last)
{
	add_bystanders(play);
	call(play, 100, 110, FRONT, SUBMIT, 1);
	block(play, 1, 90 * MS, WORKER, POLL(.waker = CLIENT));
	block(play, 90 * MS + 10, 100 * MS, WORKER, last);
	hit(play, 100 * MS + 10, WORKER, COMPLETE, 1);
}

static void test_a_gap_that_no_tied_wake_up_ends_is_unknown(void **state G_GNUC_UNUSED)
{
	const struct wait_event untied[] = {
		POLL(.wake = WAKE_TIMER),
		POLL(.waker = CLIENT),
		POLL(.wake = WAKE_NETWORK),
		ON_FUTEX(0x100, .wake = WAKE_TIMER),
		POLL(.waker = TICKER, .flags = WAIT_SIGNALLED),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(untied); i++) {
		g_auto(Play) play = play_new();

		gap_that_ends_with(&play, untied[i]);
		assert_blames(&play, ACTIVITY_UNKNOWN, "worker", 99 * MS);
	}
}

static void
test_a_lock_or_a_stop_does_not_prove_that_the_queue_was_empty(void **state G_GNUC_UNUSED)
{
	const struct wait_event busy[] = {
		ON_FUTEX(0x100, .waker = TICKER, .lock = LOCK_MUTEX),
		POLL(.state = WAIT_STOPPED, .waker = TICKER),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(busy); i++) {
		g_auto(Play) play = play_new();

		add_bystanders(&play);
		call(&play, 100, 110, FRONT, SUBMIT, 1);
		block(&play, 1, 90 * MS, WORKER, ON_DISK);
		block(&play, 90 * MS + 10, 100 * MS, WORKER, busy[i]);
		hit(&play, 100 * MS + 10, WORKER, COMPLETE, 1);
		assert_blames(&play, ACTIVITY_DISK, "worker", 89 * MS);
	}
}

static void test_a_poll_for_the_request_ahead_is_not_idle(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	add_bystanders(&play);
	call(&play, 100, 110, FRONT, SUBMIT, 1);
	call(&play, 200, 99 * MS, WORKER, CALL, 0);
	block(&play, 210, 98 * MS, WORKER, POLL(.wake = WAKE_NETWORK));
	hit(&play, 100 * MS, WORKER, COMPLETE, 1);
	assert_blames(&play, ACTIVITY_NETWORK, "worker", 97 * MS);
}

static void test_a_gap_is_one_wait_though_its_sender_returns_inside_it(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();
	uint32_t pass = scene_probe(play.scene, "span", "pass", "from.job to.next");
	uint32_t done = scene_probe(play.scene, "end", "done", "from.next");

	add_bystanders(&play);
	call(&play, 100, 110, FRONT, SUBMIT, 1);
	call(&play, 120, 60 * MS, FRONT, pass, 1);
	block(&play, 1, 100 * MS, HELPER, ON_DISK);
	block(&play, 1, 70 * MS, WORKER, POLL(.waker = TICKER));
	block(&play, 70 * MS + 10, 100 * MS + 10, WORKER, POLL(.waker = HELPER));
	hit(&play, 100 * MS + 20, WORKER, done, 1);
	assert_blames(&play, ACTIVITY_DISK, "helper", 99 * MS);
	assert_non_null(strstr(outline_of(scene_trace(play.scene, 0)),
			       "pass[120,59999]{handoff next[120,59999]{wait disk"));
}

static void
test_a_message_is_not_blamed_on_another_process_that_woke_its_reader(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	add_bystanders(&play);
	call(&play, 100, 110, FRONT, SUBMIT, 1);
	hit(&play, 120, FRONT, ASK, 1);
	block(&play, 1, 100 * MS, REPLICA, POLL(.waker = CLIENT));
	call(&play, 100 * MS + 10, 100 * MS + 20, REPLICA, SERVE, 1);
	hit(&play, 100 * MS + 30, REPLICA, ANSWER, 1);
	hit(&play, 100 * MS + 50, FRONT, ACKED, 1);
	assert_blames(&play, ACTIVITY_UNKNOWN, "replica", 99 * MS);
}

static void test_a_peer_is_named_only_if_its_wake_up_brought_the_reply(void **state G_GNUC_UNUSED)
{
	for (int served_another = 0; served_another < 2; served_another++) {
		g_auto(Play) play = play_new();

		add_bystanders(&play);
		call(&play, 100, 110, FRONT, SUBMIT, 1);
		hit(&play, 120, FRONT, ASK, 1);
		block(&play, 1, 99 * MS, REPLICA, POLL(.waker = CLIENT));
		block(&play, 130, 100 * MS, FRONT, POLL(.waker = REPLICA));
		if (served_another)
			call(&play, 100 * MS + 10, 100 * MS + 20, FRONT, ARRIVE, 0);
		hit(&play, 100 * MS + 50, FRONT, ACKED, 1);
		assert_blames(&play, ACTIVITY_PEER, served_another ? "an untraced peer" : "replica",
			      98 * MS);
	}
}

static void test_a_peer_has_only_the_time_since_it_was_asked(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, 110, FRONT, SUBMIT, 1);
	block(&play, 120, 90 * MS, WORKER, ON_DISK);
	hit(&play, 90 * MS + 10, WORKER, ASK, 1);
	block(&play, 130, 100 * MS, FRONT, POLL(.waker = 999));
	hit(&play, 100 * MS + 50, FRONT, ACKED, 1);
	assert_blames(&play, ACTIVITY_DISK, "worker", 89 * MS);
	assert_in_range(total_of(scene_trace(play.scene, 0), ACTIVITY_PEER), 9 * MS, 10 * MS);
}

static void test_a_gap_follows_the_messages_of_an_earlier_request_and_not_a_later_ones(
	void **state G_GNUC_UNUSED)
{
	for (int is_earlier = 0; is_earlier < 2; is_earlier++) {
		g_auto(Play) play = play_new();
		int64_t other = is_earlier ? 50 : 150;

		call(&play, 100, 110, FRONT, SUBMIT, 1);
		call(&play, other, other + 10, FRONT, SUBMIT, 2);
		hit(&play, other + 20, FRONT, ASK, 2);
		call(&play, 200, 210, REPLICA, SERVE, 2);
		block(&play, 220, 100 * MS, REPLICA, ON_DISK);
		hit(&play, 100 * MS + 10, REPLICA, ANSWER, 2);
		block(&play, 200, 100 * MS + 20, FRONT, POLL(.waker = REPLICA));
		hit(&play, 100 * MS + 30, FRONT, ACKED, 2);
		hit(&play, 101 * MS, FRONT, COMPLETE, 1);
		assert_blames(&play, is_earlier ? ACTIVITY_DISK : ACTIVITY_UNKNOWN,
			      is_earlier ? "replica" : "front", 99 * MS);
	}
}

static void
test_a_reply_with_no_probe_is_tied_by_the_requests_own_messages(void **state G_GNUC_UNUSED)
{
	for (int is_probed = 0; is_probed < 2; is_probed++) {
		g_auto(Play) play = play_new();
		uint32_t pass = scene_probe(play.scene, "mark", "pass", "from.job to.next");
		uint32_t done = scene_probe(play.scene, "end", "done", "from.next");

		call(&play, 100, 110, FRONT, SUBMIT, 1);
		hit(&play, 120, FRONT, pass, 1);
		hit(&play, 130, FRONT, ASK, 1);
		if (is_probed) {
			call(&play, 200, 210, REPLICA, SERVE, 1);
			hit(&play, 100 * MS + 10, REPLICA, ANSWER, 1);
		}
		block(&play, 220, 100 * MS, REPLICA, ON_DISK);
		block(&play, 140, 100 * MS + 20, FRONT, POLL(.waker = REPLICA));
		block(&play, 1, 100 * MS + 30, WORKER, ON_FUTEX(0x100, .waker = FRONT));
		hit(&play, 100 * MS + 40, WORKER, done, 1);
		assert_blames(&play, ACTIVITY_DISK, "replica", 99 * MS);
	}
}

static void
test_a_round_trip_with_no_keys_counts_if_the_request_began_it(void **state G_GNUC_UNUSED)
{
	const struct {
		int64_t asked;
		bool serves, is_tied;
	} cases[] = {
		{ 130, false, true },
		{ 150, false, false },
		{ 150, true, true },
		{ 60 * MS, true, false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(Play) play = play_new();
		int64_t asked = cases[i].asked;

		call(&play, 100, 110, FRONT, SUBMIT, 1);
		call(&play, 120, 140, FRONT, EXECUTE, 1);
		block(&play, 1, asked, REPLICA, POLL(.waker = FRONT));
		if (cases[i].serves)
			call(&play, asked + 10, 100 * MS + 10, REPLICA, CALL, 0);
		block(&play, asked + 70, 100 * MS, REPLICA, ON_DISK);
		block(&play, asked + 30, 100 * MS + 20, FRONT, POLL(.waker = REPLICA));
		hit(&play, 100 * MS + 40, FRONT, COMPLETE, 1);
		assert_blames(&play, cases[i].is_tied ? ACTIVITY_DISK : ACTIVITY_UNKNOWN,
			      cases[i].is_tied ? "replica" : "front", 99 * MS);
	}
}

static void test_a_hang_is_not_blamed_on_whoever_kills_it(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	add_bystanders(&play);
	hit(&play, 100, FRONT, CALL, 0);
	block(&play, 110, 100 * MS, FRONT, ON_FUTEX(0x100, .waker = CLIENT));
	plan(&play, (struct planned){ 100 * MS + 10,
				      .event = { .tid = FRONT, .type = EVENT_THREAD_EXIT } });
	assert_blames(&play, ACTIVITY_UNKNOWN, "front", 99 * MS);
}

static void test_a_timed_wait_is_resumed_across_a_wait_for_its_mutex(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(&play, 50, 100 * MS, HELPER, ON_DISK);
	block(&play, 110, 90 * MS, FRONT, ON_FUTEX(0x100, .wake = WAKE_TIMER));
	block(&play, 90 * MS + 10, 92 * MS, FRONT,
	      ON_FUTEX(0x200, .waker = WORKER, .lock = LOCK_MUTEX));
	block(&play, 92 * MS + 10, 100 * MS + 10, FRONT, ON_FUTEX(0x104, .waker = HELPER));
	assert_blames(&play, ACTIVITY_DISK, "helper", 99 * MS);
}

static void
test_a_timeout_stays_sleep_unless_the_same_wait_goes_on_at_once(void **state G_GNUC_UNUSED)
{
	const struct {
		int64_t work;
		uint64_t futex;
	} others[] = { { 5 * MS, 0x100 }, { 10, 0x200 } };

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		g_auto(Play) play = play_new();

		call(&play, 100, 100 * MS + 50, FRONT, CALL, 0);
		block(&play, 50, 100 * MS, HELPER, ON_DISK);
		block(&play, 110, 90 * MS, FRONT, ON_FUTEX(0x100, .wake = WAKE_TIMER));
		block(&play, 90 * MS + others[i].work, 100 * MS + 10, FRONT,
		      ON_FUTEX(others[i].futex, .waker = HELPER));
		assert_blames(&play, ACTIVITY_SLEEP, "front", 89 * MS);
	}
}

static void test_a_sleep_that_a_signal_cuts_is_not_the_senders(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 100, 100 * MS + 50, FRONT, CALL, 0);
	block(&play, 50, 89 * MS, HELPER, ON_DISK);
	block(&play, 110, 90 * MS, FRONT,
	      WAIT(.syscall = NANOSLEEP, .waker = HELPER, .flags = WAIT_SIGNALLED));
	block(&play, 90 * MS + 10, 100 * MS, FRONT, WAIT(.syscall = RESTART_SYSCALL));
	assert_blames(&play, ACTIVITY_SLEEP, "front", 99 * MS);
}

static void test_a_wait_that_a_stop_cuts_is_not_the_senders(void **state G_GNUC_UNUSED)
{
	for (int resumed = 0; resumed < 2; resumed++) {
		g_auto(Play) play = play_new();

		add_bystanders(&play);
		call(&play, 100, 100 * MS + 50, FRONT, CALL, 0);
		block(&play, 50, 100 * MS, HELPER, ON_DISK);
		block(&play, 110, 90 * MS, FRONT,
		      ON_FUTEX(0x100, .waker = CLIENT, .flags = WAIT_SIGNALLED));
		block(&play, 90 * MS + 10, 95 * MS, FRONT, STOPPED);
		if (resumed)
			block(&play, 95 * MS + 10, 100 * MS + 10, FRONT,
			      ON_FUTEX(0x100, .waker = HELPER));
		assert_blames(&play, resumed ? ACTIVITY_DISK : ACTIVITY_UNKNOWN,
			      resumed ? "helper" : "front", 89 * MS);
	}
}

static void test_it_is_no_join_unless_this_thread_set_the_waker_to_work(void **state G_GNUC_UNUSED)
{
	const struct {
		uint32_t boss;
		enum lock_kind lock;
	} others[] = { { TICKER, LOCK_NONE }, { FRONT, LOCK_MUTEX } };

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		g_auto(Play) play = play_new();

		call(&play, 100, 100 * MS + 50, FRONT, CALL, 0);
		block(&play, 1, 120, HELPER, ON_FUTEX(0x100, .waker = others[i].boss));
		block(&play, 130, 100 * MS, HELPER, ON_DISK);
		block(&play, 130, 80 * MS, WORKER, ASLEEP);
		block(&play, 140, 80 * MS + 10, FRONT, ON_FUTEX(0x200, .waker = WORKER));
		block(&play, 81 * MS, 100 * MS + 10, FRONT,
		      ON_FUTEX(0x300, .waker = HELPER, .lock = others[i].lock));
		assert_blames(&play, ACTIVITY_SLEEP, "worker", 79 * MS);
	}
}

static void test_a_sentence_gives_a_place_only_its_own_time(void **state G_GNUC_UNUSED)
{
	g_auto(Play) play = play_new();

	call(&play, 0, 100 * MS, FRONT, CALL, 0);
	block(&play, 0, 30 * MS, FRONT, ON_DISK);
	block(&play, 0, 90 * MS, HELPER, ON_DISK);
	block(&play, 30 * MS, 90 * MS, FRONT, ON_FUTEX(0x100, .waker = HELPER));
	assert_string_equal(perform(&play)->summary,
			    "90.0 ms of 100 ms was disk, 60.0 ms of it in one place: helper, "
			    "awaited by front in call.");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unrelated_wake_ups_and_requests_never_change_a_cause),
		cmocka_unit_test(test_a_gap_that_no_tied_wake_up_ends_is_unknown),
		cmocka_unit_test(test_a_lock_or_a_stop_does_not_prove_that_the_queue_was_empty),
		cmocka_unit_test(test_a_poll_for_the_request_ahead_is_not_idle),
		cmocka_unit_test(test_a_gap_is_one_wait_though_its_sender_returns_inside_it),
		cmocka_unit_test(
			test_a_message_is_not_blamed_on_another_process_that_woke_its_reader),
		cmocka_unit_test(test_a_peer_is_named_only_if_its_wake_up_brought_the_reply),
		cmocka_unit_test(test_a_peer_has_only_the_time_since_it_was_asked),
		cmocka_unit_test(
			test_a_gap_follows_the_messages_of_an_earlier_request_and_not_a_later_ones),
		cmocka_unit_test(test_a_reply_with_no_probe_is_tied_by_the_requests_own_messages),
		cmocka_unit_test(test_a_round_trip_with_no_keys_counts_if_the_request_began_it),
		cmocka_unit_test(test_a_hang_is_not_blamed_on_whoever_kills_it),
		cmocka_unit_test(test_a_timed_wait_is_resumed_across_a_wait_for_its_mutex),
		cmocka_unit_test(test_a_timeout_stays_sleep_unless_the_same_wait_goes_on_at_once),
		cmocka_unit_test(test_a_sleep_that_a_signal_cuts_is_not_the_senders),
		cmocka_unit_test(test_a_wait_that_a_stop_cuts_is_not_the_senders),
		cmocka_unit_test(test_it_is_no_join_unless_this_thread_set_the_waker_to_work),
		cmocka_unit_test(test_a_sentence_gives_a_place_only_its_own_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
