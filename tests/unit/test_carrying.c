/* Requests that a thread carries outside any call, and where one that never ends has got to. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

enum {
	FRONT = 101,
	WORKER,
	HELPER,
	SERVER = 201
};
enum {
	READ = 0,
	NANOSLEEP = 35,
	FUTEX = 202
};

static struct scene *stage(bool keyed)
{
	struct scene *scene = scene_new(MODE_ROOTS, keyed);

	scene_thread(scene, FRONT, "front");
	scene_thread(scene, SERVER, "server");
	if (keyed)
		scene_thread(scene, WORKER, "worker");
	scene_add(scene, 0,
		  (struct event){ .type = EVENT_OBJECT,
				  .object = { 1, OBJECT_TCP, "127.0.0.1", .port = 80 } });
	return scene;
}

static void call(struct scene *scene, int64_t from, int64_t to, uint32_t tid, uint32_t probe,
		 uint64_t value)
{
	scene_enter(scene, from, tid, probe, 1, value);
	scene_exit(scene, to, tid, probe, 1);
}

static void spawn(struct scene *scene, int64_t time, uint32_t tid, const char *name)
{
	scene_add(scene, time,
		  (struct event){ .tid = tid,
				  .type = EVENT_THREAD,
				  .thread = { tid / 100, FRONT, THREAD_TRACED, name } });
}

static void send_to_server(struct scene *scene, int64_t time)
{
	scene_add(scene, time,
		  (struct event){
			  .tid = FRONT, .type = EVENT_SEND, .message = { 2, 3, .length = 8 } });
	scene_add(scene, time + 10,
		  (struct event){
			  .tid = SERVER, .type = EVENT_RECEIVE, .message = { 3, 2, .length = 8 } });
}

static void hang(struct scene *scene, int64_t since, uint32_t tid, int syscall)
{
	scene_add(scene, 2000000,
		  (struct event){ .tid = tid,
				  .type = EVENT_OPEN_WAIT,
				  .wait = { at(since), .object = syscall == READ,
					    .syscall = syscall, .state = WAIT_BLOCKED } });
}

static void assert_blames(const struct trace *trace, const char *cause, const char *thread)
{
	assert_string_equal(attr_text(root_attrs(trace), "waitspan.cause"), cause);
	assert_string_equal(attr_text(root_attrs(trace), "waitspan.culprit.thread"), thread);
}

static void test_a_root_whose_key_is_its_result_is_not_carried(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t create = scene_probe(scene, "root+", "create", "to.job");
	uint32_t complete = scene_probe(scene, "end", "complete", "from.job");

	for (int job = 1; job <= 2; job++) {
		struct value result = { 0, VALUE_NUMBER, .number = job };
		struct event hit = { .tid = FRONT,
				     .type = EVENT_ENTER,
				     .call = { scene_frame(1), create, 1, .values = &result } };

		scene_add(scene, 100 * job, hit);
		hit.type = EVENT_EXIT;
		hit.call.n_values = 1;
		scene_add(scene, 100 * job + 10, hit);
	}
	scene_enter(scene, 300, WORKER, complete, 1, 1);
	scene_enter(scene, 400, WORKER, complete, 1, 2);
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(outline_of(scene_trace(scene, 1)),
			    "create[200,400]{handoff job[210,400]}");
}

static void test_a_thread_resumes_the_outer_root_after_the_inner(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);
	uint32_t outer = scene_probe(scene, "root+", "outer", "");
	uint32_t inner = scene_probe(scene, "root+", "inner", "");
	uint32_t step = scene_probe(scene, "span", "step", "");
	uint32_t end = scene_probe(scene, "end", "end", "");

	call(scene, 100, 110, FRONT, outer, 0);
	call(scene, 200, 210, FRONT, inner, 0);
	scene_enter(scene, 300, FRONT, end, 1, 0);
	call(scene, 400, 410, FRONT, step, 0);
	scene_enter(scene, 500, FRONT, end, 1, 0);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "outer[100,500]{inner[200,300] step[400,410]}");
}

static void test_the_path_passes_through_a_carried_root_and_its_reply(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t ask = scene_probe(scene, "root+", "ask", "send.question");
	uint32_t serve = scene_probe(scene, "root+", "serve", "recv.question");
	uint32_t answer = scene_probe(scene, "end", "answer", "send.answer");
	uint32_t got = scene_probe(scene, "end", "got", "recv.answer");

	call(scene, 100, 110, FRONT, ask, 1);
	call(scene, 300, 310, SERVER, serve, 1);
	scene_enter(scene, 900, SERVER, answer, 1, 1);
	scene_enter(scene, 1000, FRONT, got, 1, 1);
	assert_int_equal(scene_finish(scene), 1);
	assert_string_equal(outline_of(scene_trace(scene, 0)),
			    "ask[100,1000]{serve[300,899] handoff question[100,299] "
			    "handoff answer[900,1000]}");
}

static void test_a_completion_that_submits_starts_a_new_trace(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t submit = scene_probe(scene, "root+", "submit", "to.job");
	uint32_t execute = scene_probe(scene, "span", "execute", "from.job");
	uint32_t complete = scene_probe(scene, "end", "complete", "from.job");

	call(scene, 100, 110, FRONT, submit, 1);
	scene_enter(scene, 200, WORKER, execute, 1, 1);
	scene_enter(scene, 300, WORKER, complete, 2, 1);
	scene_enter(scene, 400, WORKER, submit, 2, 2);
	scene_exit(scene, 410, WORKER, submit, 2);
	scene_exit(scene, 420, WORKER, execute, 1);
	scene_enter(scene, 500, WORKER, complete, 1, 2);
	assert_int_equal(scene_finish(scene), 2);
}

static void test_a_read_inside_an_old_call_takes_up_the_new_request(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);
	uint32_t ask = scene_probe(scene, "root", "ask", "");
	uint32_t loop = scene_probe(scene, "span", "loop", "");
	uint32_t work = scene_probe(scene, "span", "work", "");

	scene_enter(scene, 100, FRONT, ask, 1, 0);
	send_to_server(scene, 110);
	scene_enter(scene, 150, SERVER, loop, 0, 0);
	scene_exit(scene, 200, FRONT, ask, 1);
	scene_enter(scene, 300, FRONT, ask, 1, 0);
	send_to_server(scene, 310);
	call(scene, 350, 360, SERVER, work, 0);
	scene_exit(scene, 400, FRONT, ask, 1);
	scene_exit(scene, 500, SERVER, loop, 0);
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "ask[300,400]{work[350,360]}");
}

static void test_a_read_of_two_requests_gives_calls_to_neither(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);
	uint32_t ask = scene_probe(scene, "root", "ask", "");
	uint32_t work = scene_probe(scene, "span", "work", "");

	scene_thread(scene, WORKER, "second");
	for (uint32_t tid = FRONT; tid <= WORKER; tid++) {
		scene_enter(scene, tid, tid, ask, 1, 0);
		scene_add(scene, tid,
			  (struct event){ .tid = tid,
					  .type = EVENT_SEND,
					  .message = { 2, 3, .length = 8 } });
	}
	scene_add(scene, 200,
		  (struct event){ .tid = SERVER,
				  .type = EVENT_RECEIVE,
				  .message = { 3, 2, .length = 16 } });
	call(scene, 300, 310, SERVER, work, 0);
	call(scene, 320, 330, SERVER, work, 0);
	scene_exit(scene, 400, FRONT, ask, 1);
	scene_exit(scene, 410, WORKER, ask, 1);
	assert_int_equal(scene_finish(scene), 2);
	assert_string_equal(outline_of(scene_trace(scene, 0)), "ask[101,400]");
	assert_string_equal(outline_of(scene_trace(scene, 1)), "ask[102,410]");
}

static void test_nothing_is_behind_a_request_that_has_ended(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);
	uint32_t ask = scene_probe(scene, "root", "ask", "");

	scene_enter(scene, 100, FRONT, ask, 1, 0);
	spawn(scene, 110, WORKER, "pool");
	scene_exit(scene, 200, FRONT, ask, 1);
	scene_enter(scene, 300, FRONT, ask, 1, 0);
	scene_block(scene, 310, 900, FRONT, WORKER);
	scene_exit(scene, 1000, FRONT, ask, 1);
	assert_int_equal(scene_finish(scene), 2);
	assert_int_equal(attr_int(root_attrs(scene_trace(scene, 1)), "waitspan.behind.ns"), 0);
}

static void test_the_slowest_thread_is_blamed_though_it_is_joined_last(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);
	uint32_t ask = scene_probe(scene, "root", "ask", "");

	scene_enter(scene, 100, FRONT, ask, 1, 0);
	spawn(scene, 110, WORKER, "quick");
	spawn(scene, 120, HELPER, "slow");
	scene_add(scene, 9000, (struct event){ .tid = WORKER, .type = EVENT_THREAD_EXIT });
	scene_block(scene, 130, 9010, FRONT, WORKER);
	scene_block(scene, 200, 11000, HELPER, 0);
	scene_add(scene, 11100, (struct event){ .tid = HELPER, .type = EVENT_THREAD_EXIT });
	scene_block(scene, 9020, 11110, FRONT, HELPER);
	scene_exit(scene, 11200, FRONT, ask, 1);
	scene_finish(scene);
	assert_blames(scene_trace(scene, 0), "sleep", "slow");
}

static void test_a_hung_client_is_explained_by_the_server_that_read_it(void **state G_GNUC_UNUSED)
{
	for (int was_read = 0; was_read < 2; was_read++) {
		g_autoptr(Scene) scene = stage(false);

		scene_enter(scene, 100, FRONT, scene_probe(scene, "root", "ask", ""), 1, 0);
		if (was_read)
			send_to_server(scene, 110);
		hang(scene, 200, FRONT, READ);
		hang(scene, 200, SERVER, NANOSLEEP);
		scene_finish(scene);
		assert_blames(scene_trace(scene, 0), was_read ? "sleep" : "peer",
			      was_read ? "server" : "front");
	}
}

static void test_a_hung_root_is_not_blamed_on_a_reader_that_is_idle(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(false);

	scene_enter(scene, 100, FRONT, scene_probe(scene, "root", "ask", ""), 1, 0);
	send_to_server(scene, 110);
	hang(scene, 200, FRONT, FUTEX);
	hang(scene, 200, SERVER, READ);
	scene_finish(scene);
	assert_blames(scene_trace(scene, 0), "unknown", "front");
}

static void test_a_root_that_hangs_after_its_job_is_not_in_a_queue(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t ask = scene_probe(scene, "root", "ask", "to.job");
	uint32_t execute = scene_probe(scene, "span", "execute", "from.job");

	scene_enter(scene, 100, FRONT, ask, 1, 1);
	call(scene, 200, 300, WORKER, execute, 1);
	hang(scene, 400, FRONT, FUTEX);
	scene_finish(scene);
	assert_blames(scene_trace(scene, 0), "unknown", "front");
}

static void test_a_root_that_awaits_a_queued_job_hangs_on_the_consumer(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t ask = scene_probe(scene, "root", "ask", "to.job");
	uint32_t execute = scene_probe(scene, "span", "execute", "from.job");

	scene_enter(scene, 50, WORKER, execute, 1, 7);
	scene_enter(scene, 100, FRONT, ask, 1, 1);
	hang(scene, 60, WORKER, NANOSLEEP);
	hang(scene, 200, FRONT, FUTEX);
	scene_finish(scene);
	assert_blames(scene_trace(scene, 0), "sleep", "worker");
}

static void test_a_request_that_lost_its_value_is_in_no_queue(void **state G_GNUC_UNUSED)
{
	g_autoptr(Scene) scene = stage(true);
	uint32_t submit = scene_probe(scene, "root+", "submit", "to.job");
	uint32_t execute = scene_probe(scene, "span", "execute", "from.job");

	call(scene, 100, 110, FRONT, submit, 1);
	scene_enter(scene, 200, FRONT, scene_probe(scene, "mark", "reuse", "to.job"), 1, 1);
	call(scene, 300, 310, WORKER, execute, 1);
	hang(scene, 400, WORKER, NANOSLEEP);
	scene_finish(scene);
	assert_string_equal(attr_text(root_attrs(scene_trace(scene, 0)), "waitspan.cause"),
			    "unknown");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_root_whose_key_is_its_result_is_not_carried),
		cmocka_unit_test(test_a_thread_resumes_the_outer_root_after_the_inner),
		cmocka_unit_test(test_the_path_passes_through_a_carried_root_and_its_reply),
		cmocka_unit_test(test_a_completion_that_submits_starts_a_new_trace),
		cmocka_unit_test(test_a_read_inside_an_old_call_takes_up_the_new_request),
		cmocka_unit_test(test_a_read_of_two_requests_gives_calls_to_neither),
		cmocka_unit_test(test_nothing_is_behind_a_request_that_has_ended),
		cmocka_unit_test(test_the_slowest_thread_is_blamed_though_it_is_joined_last),
		cmocka_unit_test(test_a_hung_client_is_explained_by_the_server_that_read_it),
		cmocka_unit_test(test_a_hung_root_is_not_blamed_on_a_reader_that_is_idle),
		cmocka_unit_test(test_a_root_that_hangs_after_its_job_is_not_in_a_queue),
		cmocka_unit_test(test_a_root_that_awaits_a_queued_job_hangs_on_the_consumer),
		cmocka_unit_test(test_a_request_that_lost_its_value_is_in_no_queue),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
