/* Whose call is it, and the spine that keys and sockets give. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#include "model/ids.h"

enum {
	FRONT = 101,
	WORKER,
	HELPER,
	REPLICA = 201
};
enum {
	SUBMIT,
	EXECUTE,
	COMPLETE,
	STEP
};

static struct scene *queue(void)
{
	struct scene *scene = scene_new(MODE_ROOTS, true);

	scene_thread(scene, FRONT, "front");
	scene_thread(scene, WORKER, "worker");
	scene_thread(scene, HELPER, "helper");
	scene_thread(scene, REPLICA, "replica");
	scene_probe(scene, "root+", "submit", "to.job trace id");
	scene_probe(scene, "span", "execute", "from.job");
	scene_probe(scene, "end", "complete", "from.job");
	scene_probe(scene, "span", "step", "");
	return scene;
}

static void call(struct scene *scene, int64_t from, int64_t to, uint32_t tid, uint32_t probe,
		 uint64_t value)
{
	scene_enter(scene, from, tid, probe, 1, value);
	scene_exit(scene, to, tid, probe, 1);
}

static void test_a_gap_is_explained_on_the_consumer_as_time_behind(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 150, WORKER, EXECUTE, 1, 1);
	call(scene, 200, 210, FRONT, SUBMIT, 2);
	scene_exit(scene, 5000, WORKER, EXECUTE, 1);
	scene_enter(scene, 5010, WORKER, COMPLETE, 1, 1);
	call(scene, 5100, 6000, WORKER, EXECUTE, 2);
	scene_enter(scene, 6000, WORKER, COMPLETE, 1, 2);
	assert_int_equal(scene_finish(scene), 2);

	const struct trace *second = scene_trace(scene, 1);

	assert_string_equal(outline_of(second),
			    "submit[200,6000]{execute[5100,6000] "
			    "handoff job[200,5099]{work worker[200,5000]{execute[200,5000]}}}");
	assert_int_equal(attr_int(root_attrs(second), "waitspan.behind.ns"), 4800 * MICROSECOND);
	assert_int_equal(attr_int(root_attrs(second), "waitspan.behind.requests"), 1);
}

static void test_a_fan_in_goes_through_the_branch_that_ended_last(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 200, WORKER, EXECUTE, 1, 1);
	call(scene, 210, 3000, HELPER, EXECUTE, 1);
	scene_block(scene, 300, 7000, WORKER, 0);
	scene_exit(scene, 8000, WORKER, EXECUTE, 1);
	scene_enter(scene, 8100, FRONT, COMPLETE, 1, 1);
	scene_finish(scene);
	assert_int_equal(total_of(scene_trace(scene, 0), ACTIVITY_SLEEP), 6700);
	assert_true(
		flag_of(trace_span(scene_trace(scene, 0), 1)->attrs, "waitspan.critical.on_path"));
	assert_false(
		flag_of(trace_span(scene_trace(scene, 0), 2)->attrs, "waitspan.critical.on_path"));
}

static void test_a_call_does_not_overlap_the_hand_off_that_follows_it(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	uint32_t pass = scene_probe(scene, "mark", "pass", "to.next");
	uint32_t done = scene_probe(scene, "end", "done", "from.next");

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 200, WORKER, EXECUTE, 1, 1);
	scene_enter(scene, 700, WORKER, pass, 2, 1);
	scene_exit(scene, 900, WORKER, EXECUTE, 1);
	scene_enter(scene, 2000, HELPER, done, 1, 1);
	scene_finish(scene);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "submit[100,2000]{execute[200,899]{handoff next[700,899]} "
			    "handoff job[100,199] handoff next[900,2000]}");
}

static void test_a_from_that_finds_nothing_belongs_to_no_request(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 200, WORKER, EXECUTE, 1, 1);
	scene_enter(scene, 300, WORKER, EXECUTE, 2, 77);
	scene_enter(scene, 310, WORKER, STEP, 3, 0);
	scene_exit(scene, 390, WORKER, STEP, 3);
	scene_exit(scene, 400, WORKER, EXECUTE, 2);
	scene_enter(scene, 500, WORKER, COMPLETE, 2, 1);
	scene_exit(scene, 600, WORKER, EXECUTE, 1);
	/* The value died with its root. */
	call(scene, 700, 800, WORKER, EXECUTE, 1);
	assert_int_equal(scene_finish(scene), 1);

	int own = 0;

	array_each(struct span, span, scene_trace(scene, 0)->spans)
		own += attr_find(span->attrs, "code.function.name") &&
		       !flag_of(span->attrs, "waitspan.foreign");
	assert_int_equal(own, 2);
}

static void test_a_root_hit_again_with_its_value_is_a_span(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	call(scene, 200, 210, HELPER, SUBMIT, 1);
	scene_enter(scene, 300, WORKER, COMPLETE, 1, 1);
	call(scene, 400, 410, FRONT, SUBMIT, 1);
	scene_enter(scene, 500, WORKER, COMPLETE, 1, 1);
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(
		outline_of(scene_trace(scene, 0)),
		"submit[100,300]{submit[200,209] handoff job[100,199] handoff job[210,300]}");
}

static void test_another_lines_reused_value_does_not_join_two_roots(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	const struct probe_line lines[] = { { .role = ROLE_MARK },
					    { ROLE_ROOT, .awaits_end = true } };
	const struct probe_field fields[] = { { FIELD_TO, 0, "address", NULL },
					      { FIELD_TO, 1, "job", NULL } };
	struct probe arrive = { scene->n_probes++, "arrive", NULL, 0, true, 2, 2, lines, fields };

	scene_add(scene, 0, (struct event){ .type = EVENT_PROBE, .probe = arrive });
	for (int job = 1; job <= 2; job++) {
		const struct value values[] = { { 0, .number = 0xa000 }, { 1, .number = job } };

		scene_add(scene, 100L * job,
			  (struct event){ .tid = FRONT,
					  .type = EVENT_ENTER,
					  .call = { scene_frame(1), arrive.id, 3, 0, 2, values } });
		scene_exit(scene, 100L * job + 10, FRONT, arrive.id, 1);
	}
	scene_enter(scene, 300, WORKER, COMPLETE, 1, 1);
	scene_enter(scene, 400, WORKER, COMPLETE, 1, 2);
	assert_int_equal(scene_finish(scene), 2);
}

static void test_a_root_without_a_key_is_carried_until_its_end(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	uint32_t begin = scene_probe(scene, "root+", "begin", ""),
		 ready = scene_probe(scene, "end", "ready", "");

	call(scene, 100, 110, FRONT, begin, 0);
	call(scene, 120, 130, FRONT, begin, 0);
	call(scene, 200, 300, FRONT, STEP, 0);
	scene_enter(scene, 400, FRONT, ready, 1, 0);
	call(scene, 500, 600, FRONT, STEP, 0);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "begin[100,400]{begin[120,130] step[200,300]}");
}

static void
test_a_message_nests_a_root_and_its_reply_brings_the_path_back(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	uint32_t ask = scene_probe(scene, "mark", "ask", "from.job send.copy");
	uint32_t serve = scene_probe(scene, "root+", "serve", "recv.copy to.work");
	uint32_t answer = scene_probe(scene, "end", "answer", "from.work send.ack");
	uint32_t acked = scene_probe(scene, "end", "acked", "from.job recv.ack");

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 200, WORKER, ask, 1, 1);
	call(scene, 300, 310, REPLICA, serve, 1);
	/* The decoy: local work that ends after the reply has left. */
	scene_enter(scene, 350, HELPER, EXECUTE, 1, 1);
	scene_block(scene, 400, 5000, REPLICA, 0);
	scene_enter(scene, 5100, REPLICA, answer, 1, 1);
	scene_exit(scene, 5150, HELPER, EXECUTE, 1);
	scene_enter(scene, 5200, FRONT, acked, 1, 1);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(
		outline_of(scene_trace(scene, 0)),
		"submit[100,5200]{serve[300,5099]{handoff work[300,5099]{wait sleep[400,5000]}} "
		"execute[350,5150] handoff job[100,199] handoff copy[200,299] "
		"handoff ack[5100,5200]}");
}

static void test_a_hung_request_is_in_the_nested_root_that_never_ended(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	uint32_t ask = scene_probe(scene, "mark", "ask", "from.job send.copy");
	uint32_t serve = scene_probe(scene, "root+", "serve", "recv.copy to.work");

	call(scene, 100, 110, FRONT, SUBMIT, 1);
	scene_enter(scene, 200, WORKER, ask, 1, 1);
	call(scene, 300, 310, REPLICA, serve, 1);
	/* The decoy: the last that is heard of the request is on the healthy side. */
	call(scene, 400, 500, HELPER, EXECUTE, 1);
	scene_block(scene, 600, 5000000, FRONT, 0);
	assert_int_equal(scene_finish(scene), 1);
	assert_int_equal(attr_int(root_attrs(scene_trace(scene, 0)), "waitspan.culprit.pid"),
			 REPLICA / 100);
}

static void test_ids_come_from_the_fields_alone(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = queue();
	char text[33];

	call(scene, 100, 110, FRONT, SUBMIT, 42);
	scene_enter(scene, 300, WORKER, COMPLETE, 1, 42);
	scene_finish(scene);
	/* Tracers of different releases must agree, so these values can never change. */
	assert_string_equal(trace_id_text(scene_trace(scene, 0), text),
			    "220299349e8734584b7290d0f71b2692");
	assert_int_equal(trace_span(scene_trace(scene, 0), 0)->id, 0x6c9edab570874dd5);
}

static void test_a_malformed_traceparent_is_ignored(void **state G_GNUC_UNUSED)
{
	static const char *const bad[] = {
		"",
		"00-0123456789abcdef0123456789abcdef-00000000000000aa-0",
		"00-0123456789ABCDEF0123456789abcdef-00000000000000aa-01",
		"00-00000000000000000000000000000000-00000000000000aa-01",
		"00-0123456789abcdef0123456789abcdef-0000000000000000-01",
		"ff-0123456789abcdef0123456789abcdef-00000000000000aa-01",
		"00-0123456789abcdef0123456789abcdef-00000000000000aa-01-more",
		"01-0123456789abcdef0123456789abcdef-00000000000000aa-01more",
	};
	uint64_t id[2] = { 0 }, parent = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(ids_parse_traceparent(bad[i], id, &parent));
	assert_true(ids_parse_traceparent(
		"01-0123456789abcdef00000000000000ff-00000000000000aa-01-more", id, &parent));
	assert_true(id[0] == 0x0123456789abcdef && id[1] == 0xff && parent == 0xaa);
}

static void message(struct scene *scene, int64_t time, uint32_t tid, enum event_type type,
		    uint64_t connection, uint32_t length)
{
	uint64_t out = 2 * connection + (tid == REPLICA);

	scene_add(scene, time,
		  (struct event){ .tid = tid,
				  .type = type,
				  .message = { out, out ^ 1, .length = length } });
}

static void test_a_reader_serves_the_writer_until_it_replies_or_turns(void **state G_GNUC_UNUSED)
{
	for (int late = 0; late < 2; late++) {
		g_autoptr(Scene) scene = scene_new(MODE_ROOTS, false);
		uint32_t ask = scene_probe(scene, "root", "ask", "");
		uint32_t work = scene_probe(scene, "span", "work", "");

		scene_thread(scene, FRONT, "client");
		scene_thread(scene, REPLICA, "server");
		scene_enter(scene, 100, FRONT, ask, 1, 0);
		/* The kernel may report a receive before its send. */
		message(scene, 110, late ? REPLICA : FRONT, late ? EVENT_RECEIVE : EVENT_SEND, 1,
			10);
		message(scene, 120, late ? FRONT : REPLICA, late ? EVENT_SEND : EVENT_RECEIVE, 1,
			10);
		call(scene, 200, 210, REPLICA, work, 0);
		message(scene, 220, REPLICA, EVENT_SEND, 1, 5);
		call(scene, 300, 310, REPLICA, work, 0);
		message(scene, 320, FRONT, EVENT_SEND, 1, 10);
		message(scene, 330, REPLICA, EVENT_RECEIVE, 1, 10);
		call(scene, 400, 410, REPLICA, work, 0);
		message(scene, 420, REPLICA, EVENT_RECEIVE, 2, 10);
		call(scene, 500, 510, REPLICA, work, 0);
		scene_exit(scene, 600, FRONT, ask, 1);
		scene_finish(scene);
		assert_string_equal(outline_of(scene_trace(scene, 0)),
				    "ask[100,600]{work[200,210] work[400,410]}");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_gap_is_explained_on_the_consumer_as_time_behind),
		cmocka_unit_test(test_a_fan_in_goes_through_the_branch_that_ended_last),
		cmocka_unit_test(test_a_call_does_not_overlap_the_hand_off_that_follows_it),
		cmocka_unit_test(test_a_from_that_finds_nothing_belongs_to_no_request),
		cmocka_unit_test(test_a_root_hit_again_with_its_value_is_a_span),
		cmocka_unit_test(test_another_lines_reused_value_does_not_join_two_roots),
		cmocka_unit_test(test_a_root_without_a_key_is_carried_until_its_end),
		cmocka_unit_test(test_a_message_nests_a_root_and_its_reply_brings_the_path_back),
		cmocka_unit_test(test_a_hung_request_is_in_the_nested_root_that_never_ended),
		cmocka_unit_test(test_ids_come_from_the_fields_alone),
		cmocka_unit_test(test_a_malformed_traceparent_is_ignored),
		cmocka_unit_test(test_a_reader_serves_the_writer_until_it_replies_or_turns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
