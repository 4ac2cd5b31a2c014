/* What `watch` decides, in made-up time: when it looks, what it learns, and what is an incident. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#undef fail

#include "exporter/metrics/text.h"
#include "spec/profile.h"
#include "watch/rotation.h"
#include "watch/timers.h"
#include "watch/watcher.h"

#define THRESHOLD (200 * MILLISECOND)
#define STEP (THRESHOLD / 4)
#define MINUTE (60 * SECOND)
#define PID 100
#define IDLE_SITE 1
#define LOCK_SITE 2

enum {
	SUBMIT,
	COMPLETE,
	SERVE,
};

/* One process of one thread. A look begins at once, and ends as soon as it is told to. */
struct night {
	struct watcher *watcher;
	nanos_t now, look_since;
	struct thread_sample thread;
	uint32_t second_pid; /* in the last look's order */
	bool is_busy;        /* the thread is somewhere else at each sample */
	bool is_looking, must_stop;
	unsigned n_looks, n_started, n_ended, n_traced;
	struct watch_incident last;
};

static bool start_look(const GArray *pids, nanos_t since, void *context)
{
	struct night *night = context;

	assert_int_equal(g_array_index(pids, uint32_t, 0), PID);
	night->second_pid = pids->len > 1 ? g_array_index(pids, uint32_t, 1) : 0;
	night->look_since = since;
	night->n_looks++;
	return night->is_looking = true;
}

static void stop_look(void *night)
{
	((struct night *)night)->must_stop = true;
}

static void tell(const struct watch_incident *incident, enum incident_step step, void *context)
{
	struct night *night = context;

	night->n_started += step == WATCH_STARTED;
	night->n_traced += step == WATCH_TRACED;
	night->n_ended += step == WATCH_ENDED;
	night->last = *incident;
}

static void add(struct night *night, struct event event)
{
	event.time = night->now;
	watcher_add_event(&event, night->watcher);
}

static void define_probe(struct night *night, uint32_t id, enum probe_role role, bool is_keyed)
{
	struct probe_line line = { role, .awaits_end = is_keyed };
	struct probe_field key = { .name = "job" };

	add(night, (struct event){
			   .type = EVENT_PROBE,
			   .probe = { id, "f", .n_lines = 1, .n_fields = is_keyed, &line, &key } });
}

static int begin(void **state)
{
	struct night *night = *state = g_new0(struct night, 1);

	night->now = 1000 * SECOND;
	night->is_busy = true;
	night->thread = (struct thread_sample){ .tid = PID, .pid = PID };
	night->watcher = watcher_new(
		&(struct watcher_options){ THRESHOLD, 0.1, start_look, stop_look, tell, night });
	add(night, (struct event){ .type = EVENT_PROCESS, .process = { PID, .name = "server" } });
	add(night, (struct event){ .tid = PID, .type = EVENT_THREAD, .thread.pid = PID });
	define_probe(night, SUBMIT, ROLE_ROOT, true);
	define_probe(night, COMPLETE, ROLE_END, true);
	define_probe(night, SERVE, ROLE_ROOT, false);
	return 0;
}

static int end(void **state)
{
	watcher_free(((struct night *)*state)->watcher);
	g_free(*state);
	return 0;
}

static void pass(struct night *night, nanos_t time)
{
	for (nanos_t until = night->now + time; night->now < until;) {
		bool was_looking = night->is_looking;

		night->now += STEP;
		night->thread.switches += night->is_busy;
		if (night->must_stop)
			watcher_look_ended(night->watcher, false, night->now);
		night->is_looking &= !night->must_stop;
		night->must_stop = false;
		watcher_review(night->watcher, &night->thread, 1, night->now, night->now);
		if (night->is_looking && !was_looking)
			watcher_look_began(night->watcher, night->now);
	}
}

static void wait_at(struct night *night, uint64_t site, enum sampled_state state, nanos_t time)
{
	night->thread =
		(struct thread_sample){ PID, PID, site, night->thread.switches + 1, 0, state };
	night->is_busy = false;
	pass(night, time);
}

static void work(struct night *night, nanos_t time)
{
	night->thread.site = night->thread.state = SAMPLED_RUNNING;
	night->is_busy = true;
	pass(night, time);
}

static void hit(struct night *night, uint32_t probe, uint64_t job)
{
	add(night, (struct event){ .tid = PID,
				   .type = EVENT_ENTER,
				   .call = { job, probe, 1, .n_values = probe != SERVE,
					     .values = &(struct value){ .number = job } } });
}

static void request(struct night *night, nanos_t duration)
{
	hit(night, SUBMIT, 1);
	pass(night, duration);
	hit(night, COMPLETE, 1);
}

static void find(struct night *night, enum activity activity, bool lasts)
{
	watcher_add_finding(night->watcher,
			    &(struct look_finding){ night->now - THRESHOLD, night->now, THRESHOLD,
						    lasts, 1, .activity = activity, .pid = PID,
						    .tid = PID, .details = "{}" },
			    night->now);
}

static void test_a_look_begins_at_a_quarter_of_the_threshold_and_ends_after_the_stall(void **state)
{
	struct night *night = *state;
	nanos_t start = night->now;

	hit(night, SUBMIT, 7);
	pass(night, STEP);
	assert_int_equal(night->look_since, start);
	pass(night, 2 * SECOND);
	assert_int_equal(watcher_counts(night->watcher)->stuck, 1);
	find(night, ACTIVITY_DISK, false);
	hit(night, COMPLETE, 7);
	pass(night, SECOND / 2);
	assert_true(night->is_looking);
	pass(night, SECOND);
	assert_false(night->is_looking);
	assert_int_equal(night->n_looks + night->n_started + night->n_traced + night->n_ended, 4);
	assert_int_equal(night->last.worst, 2 * SECOND + STEP);
	assert_int_equal(night->last.traced_from - night->last.start, STEP);
	assert_int_equal(watcher_counts(night->watcher)->incidents[ACTIVITY_DISK][REASON_NONE], 1);
}

static void test_false_alarms_make_it_patient_but_never_past_the_threshold(void **state)
{
	struct night *night = *state;

	for (int i = 0; i < 50; i++, pass(night, 2 * SECOND))
		request(night, 3 * STEP);
	assert_int_equal(night->n_looks, 2);
	assert_int_equal(night->n_started, 0);
	request(night, THRESHOLD);
	pass(night, 2 * SECOND);
	assert_int_equal(night->n_looks, 3);
	assert_int_equal(night->n_ended, 1);
	assert_int_equal(night->last.activity, ACTIVITY_UNKNOWN);
}

static void test_an_idle_site_is_learned_and_another_is_still_looked_at(void **state)
{
	struct night *night = *state;

	for (int i = 0; i < 20; i++, work(night, STEP))
		wait_at(night, IDLE_SITE, SAMPLED_SLEEPING, 5 * SECOND);
	assert_int_equal(night->n_looks, 1);
	wait_at(night, LOCK_SITE, SAMPLED_SLEEPING, 2 * STEP);
	assert_int_equal(night->n_looks, 2);
	assert_int_equal(night->n_started, 0);
}

static void test_a_site_with_brief_harmless_waits_is_not_ignored(void **state)
{
	struct night *night = *state;

	for (int i = 0; i < 20; i++, work(night, SECOND))
		wait_at(night, LOCK_SITE, SAMPLED_UNINTERRUPTIBLE, 3 * STEP);

	unsigned before = night->n_looks;

	assert_in_range(before, 1, 3);
	wait_at(night, LOCK_SITE, SAMPLED_UNINTERRUPTIBLE, THRESHOLD + STEP);
	assert_int_equal(night->n_looks, before + 1);
}

static void test_a_sleep_that_ends_as_its_look_begins_is_learned_too(void **state)
{
	struct night *night = *state;

	for (int i = 0; i < 50; i++, work(night, 2 * SECOND))
		wait_at(night, IDLE_SITE, SAMPLED_SLEEPING, i ? THRESHOLD + STEP : THRESHOLD);
	assert_int_equal(night->n_looks, 2);
}

static void test_a_hang_is_one_incident_long_after_its_look(void **state)
{
	struct night *night = *state;

	wait_at(night, LOCK_SITE, SAMPLED_SLEEPING, SECOND / 2);
	find(night, ACTIVITY_PEER, true);
	pass(night, 10 * MINUTE);
	assert_false(night->is_looking);
	assert_int_equal(night->n_traced, 1);
	assert_int_equal(night->n_ended, 0);
	work(night, 2 * SECOND);
	assert_int_equal(night->n_looks + night->n_started + night->n_ended, 3);
	assert_true(night->last.worst >= 10 * MINUTE);
}

static void test_a_lasting_incident_does_not_hide_another(void **state)
{
	struct night *night = *state;

	wait_at(night, LOCK_SITE, SAMPLED_SLEEPING, SECOND / 2);
	find(night, ACTIVITY_PEER, true);
	pass(night, MINUTE);
	request(night, 2 * THRESHOLD);
	assert_int_equal(night->n_looks, 2);
	find(night, ACTIVITY_DISK, false);
	assert_int_equal(night->n_started, 2);
	assert_int_equal(night->last.activity, ACTIVITY_DISK);
}

static void test_the_budget_bounds_looks_and_every_stall_is_still_told(void **state)
{
	struct night *night = *state;
	const struct watch_counts *counts = watcher_counts(night->watcher);

	for (int i = 0; i < 720; i++, pass(night, 3 * SECOND))
		request(night, 2 * SECOND);
	assert_int_equal(night->n_ended, 720);
	assert_in_range(counts->looking_time, 4 * MINUTE, 7 * MINUTE);
	assert_true(counts->refused_looks > 0);
}

static void test_a_missed_end_is_no_lasting_stall(void **state)
{
	struct night *night = *state;

	hit(night, SUBMIT, 1);
	add(night, (struct event){ .type = EVENT_PROBE_STATE, .probe_state.probe = ALL_PROBES });
	hit(night, SUBMIT, 4); /* it was under way as the probes went out */
	pass(night, SECOND);
	add(night,
	    (struct event){ .type = EVENT_PROBE_STATE, .probe_state = { ALL_PROBES, true } });
	hit(night, SUBMIT, 2);
	add(night, (struct event){ .type = EVENT_TICK, .tick.events_lost = 1 });
	hit(night, SERVE, 0x1000);
	add(night, (struct event){ .tid = PID,
				   .type = EVENT_UNWIND,
				   .call = { 0x2000, .exit = EXIT_THROWN } });
	pass(night, SECOND);
	assert_int_equal(night->n_looks, 0);
	hit(night, SUBMIT, 3);
	pass(night, TIMER_LOST_AFTER + 2 * SECOND);
	assert_int_equal(night->n_ended, 1);
	assert_int_equal(watcher_counts(night->watcher)->requests_lost, 1);
}

static void test_a_look_probes_first_those_who_have_requests(void **state)
{
	struct night *night = *state;

	for (uint32_t pid = PID + 1; pid < PID + 20; pid++) {
		add(night,
		    (struct event){ .type = EVENT_PROCESS, .process = { pid, .name = "p" } });
		add(night, (struct event){ .tid = pid, .type = EVENT_THREAD, .thread.pid = pid });
	}
	hit(night, SERVE, 0x1000);
	add(night, (struct event){ .tid = PID + 13, .type = EVENT_ENTER, .call = { 8, SERVE, 1 } });
	pass(night, THRESHOLD);
	assert_int_equal(night->second_pid, PID + 13);
}

static void test_labels_are_bounded(void **state)
{
	struct night *night = *state;

	for (uint32_t pid = PID + 1; pid < PID + 1000; pid++) {
		g_autofree char *name = g_strdup_printf("\"\n\xff%u", pid);

		add(night,
		    (struct event){ .type = EVENT_PROCESS, .process = { pid, .name = name } });
		add(night, (struct event){ .tid = pid, .type = EVENT_THREAD, .thread.pid = pid });
		add(night,
		    (struct event){ .tid = pid, .type = EVENT_ENTER, .call = { 8, SERVE, 1 } });
		add(night, (struct event){ .tid = pid, .type = EVENT_EXIT, .call = { 8, SERVE } });
		add(night, (struct event){ .tid = pid, .type = EVENT_THREAD_EXIT });
	}

	g_autofree char *text =
		metrics_text(watcher_counts(night->watcher), &(struct watch_costs){ 0 });

	assert_true(g_utf8_validate(text, -1, NULL));
	assert_non_null(strstr(text, "_count{process=\"(other)\",request=\"(other)\"} 872\n"));
}

static void
test_rotation_keeps_the_newest_even_if_large_and_then_the_worst(void **state G_GNUC_UNUSED)
{
	const struct kept_incident all[] = {
		{ "a", 20, 5, 0 }, { "b", 20, 9, 0 }, { "c", 20, 1, 0 }, { "d", 70, 1, 0 }
	};
	g_autoptr(GArray) incidents = g_array_new(false, false, sizeof(*all));

	g_array_append_vals(incidents, all, G_N_ELEMENTS(all));
	rotation_choose(incidents, 100, 10);
	array_each(const struct kept_incident, incident, incidents)
		assert_int_equal(incident->is_kept, strchr("bd", *incident->name) != NULL);
}

static int tripwire_lines(const char *text)
{
	g_autoptr(Profile) profile = profile_parse("p", text, strlen(text), NULL);

	return profile && profile_reduce_to_tripwire(profile) ? (int)profile->lines->len : 0;
}

static void test_a_tripwire_needs_an_end_that_a_root_leads_to(void **state G_GNUC_UNUSED)
{
	assert_int_equal(tripwire_lines("root a\nspan b"), 1);
	assert_int_equal(tripwire_lines("root a to.x=arg0\nspan b from.x=arg0\nend c from.x=arg0"),
			 2);
	assert_int_equal(tripwire_lines("root a to.x=arg0\nspan b from.x=arg0"), 0);
	assert_int_equal(
		tripwire_lines("root a to.x=arg0\nmark b from.x=arg0 to.y=arg1\nend c from.y=arg0"),
		0);
	assert_int_equal(tripwire_lines("root a to.x=arg0\nspan b from.x=arg0\ntripwire root c"),
			 1);
	assert_int_equal(tripwire_lines("root a\ntripwire span b"), 0);
	assert_int_equal(tripwire_lines(profile_built_in_text("ceph-osd")), 2);
}

#define NIGHT(test) cmocka_unit_test_setup_teardown(test, begin, end)

int main(void)
{
	const struct CMUnitTest tests[] = {
		NIGHT(test_a_look_begins_at_a_quarter_of_the_threshold_and_ends_after_the_stall),
		NIGHT(test_false_alarms_make_it_patient_but_never_past_the_threshold),
		NIGHT(test_an_idle_site_is_learned_and_another_is_still_looked_at),
		NIGHT(test_a_site_with_brief_harmless_waits_is_not_ignored),
		NIGHT(test_a_sleep_that_ends_as_its_look_begins_is_learned_too),
		NIGHT(test_a_hang_is_one_incident_long_after_its_look),
		NIGHT(test_a_lasting_incident_does_not_hide_another),
		NIGHT(test_the_budget_bounds_looks_and_every_stall_is_still_told),
		NIGHT(test_a_missed_end_is_no_lasting_stall),
		NIGHT(test_a_look_probes_first_those_who_have_requests),
		NIGHT(test_labels_are_bounded),
		cmocka_unit_test(test_rotation_keeps_the_newest_even_if_large_and_then_the_worst),
		cmocka_unit_test(test_a_tripwire_needs_an_end_that_a_root_leads_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
