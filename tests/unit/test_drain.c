/* The kernel's records into events: decoding, the thread table, and the workers. No kernel takes
 * part. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>
#undef fail

#include "base/clock.h"
#include "drain/decode.h"

/* No process can have these ids. */
enum {
	PID = 5000000,
	THREAD,
	CHILD,
	OUTSIDER
};

static const struct profile osd = { .service = "osd" }, late = { .service = "late" };
static struct decoder decoder;
static struct bpf_counters counters;
static struct unwinder *unwinder;
static struct notices *notices;
static GString *events, *tasks, *said;
static struct event last_wait, last_message;
static struct lock_copy copied;
static sem_t has_copied;
static nanos_t origin;

static void note_event(const struct event *event, void *unused G_GNUC_UNUSED)
{
	static const char *const names[] = {
		[EVENT_THREAD] = "thread",  [EVENT_THREAD_EXIT] = "gone", [EVENT_WAIT] = "wait",
		[EVENT_OPEN_WAIT] = "open", [EVENT_LOSS] = "loss",        [EVENT_UNREAD] = "unread",
	};

	if (event->type == EVENT_PROCESS)
		g_string_append_printf(events, "%s(%s%s) ", event->process.name,
				       event->process.instance ?: "",
				       event->process.executable ? "found" : "");
	else if (event->type == EVENT_OBJECT)
		g_string_append_printf(events, "%s ", event->object.name);
	else if (event->tid && event->type < G_N_ELEMENTS(names) && names[event->type])
		g_string_append_printf(events, "%s%d ", names[event->type],
				       event->tid < PID ? 0 : event->tid - PID);
	if (event->type == EVENT_WAIT)
		last_wait = *event;
	if (event->type == EVENT_UNREAD)
		last_message = *event;
}

static void note_task(struct probe_task task, void *unused G_GNUC_UNUSED)
{
	g_string_append_printf(tasks, "%s%d ",
			       task.kind == TASK_FORKED   ? "forked"
			       : task.kind == TASK_EXITED ? "exited"
							  : "mapped",
			       task.pid - PID);
}

static void note_copy(void *unused G_GNUC_UNUSED, uint32_t slot G_GNUC_UNUSED,
		      const struct lock_copy *copy)
{
	copied = *copy;
	sem_post(&has_copied);
}

static void note_notice(const char *message)
{
	g_string_append_printf(said, "%s\n", message);
}

static int start(void **state G_GNUC_UNUSED)
{
	alarm(120); /* ends a test that waits for what never comes */
	events = g_string_new(NULL), tasks = g_string_new(NULL), said = g_string_new(NULL);
	counters = (struct bpf_counters){ 0 };
	origin = clock_now();
	notices = notices_new(note_notice);
	unwinder = unwinder_new();
	decoder_init(&decoder, &(struct decoder_options){ .unwinder = unwinder,
							  .notices = notices,
							  .counters = &counters,
							  .kernel.put_lock_copy = note_copy,
							  .send_task = note_task });
	decoder.stream.deliver = note_event;
	stream_start(&decoder.stream, &(struct start_event){ 0 }, origin);
	return 0;
}

static int finish(void **state G_GNUC_UNUSED)
{
	if (decoder_clear(&decoder))
		unwinder_free(unwinder);
	notices_free(notices);
	g_string_free(events, true), g_string_free(tasks, true), g_string_free(said, true);
	return 0;
}

static struct record head(enum record_type type, uint32_t tid, int at)
{
	return (struct record){ .time = origin + at, .tid = tid, .type = type };
}

#define TAKE(type, ...) decoder_take(&(struct type){ .head = __VA_ARGS__ }.head, &decoder)

static void define(uint32_t tid, uint32_t pid, uint32_t creator, uint16_t slot, int at)
{
	TAKE(thread_record, head(RECORD_THREAD, tid, at), pid, .creator = creator, .slot = slot,
	     .tracking = K_TRACED, .process_name = "db");
}

static void end(uint32_t tid, uint16_t slot, int at)
{
	TAKE(exit_record, head(RECORD_THREAD_EXIT, tid, at), slot);
}

static void expect(const char *expected)
{
	decoder_end(&decoder, origin + MILLISECOND);
	assert_string_equal(g_strchomp(events->str), expected);
}

static void test_a_process_lasts_from_its_first_thread_to_its_last(void **state G_GNUC_UNUSED)
{
	thread_table_label(&decoder.threads,
			   &(struct probe_update){ PID, .profile = &osd, "osd.1" }, origin);
	define(PID, PID, 0, 0, 1);
	define(THREAD, PID, PID, 1, 2);
	define(CHILD, CHILD, THREAD, 2, 3);
	end(PID, 0, 4);
	assert_int_equal(decoder.threads.n_traced, 2);
	end(THREAD, 1, 5);
	expect("db(osd.1) thread0 thread1 db(osd.1) thread2 gone0 gone1");
	assert_string_equal(tasks->str, "mapped0 forked2 exited0 ");
}

/* The scan could meet a child between its getting an id and the fork hook, which had read the
 * clock. */
static void test_a_thread_that_is_announced_twice_does_not_exit(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	define(CHILD, CHILD, 0, 1, 20);
	define(CHILD, CHILD, PID, 1, 10);
	expect("db() thread0 db() thread2 thread2");
	assert_null(strstr(tasks->str, "exited"));
}

static void test_an_exit_never_comes_before_its_threads_definition(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 20);
	end(PID, 0, 10);
	expect("db() thread0 gone0");
}

static void test_a_late_exit_spares_the_next_thread_with_that_id(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	define(THREAD, PID, PID, 1, 2);
	define(THREAD, PID, PID, 2, 3);
	end(THREAD, 1, 4);
	expect("db() thread0 thread1 gone1 thread1");
	assert_int_equal(decoder.threads.n_traced, 2);
}

static void test_a_thread_that_calls_exec_outlives_the_main_thread(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	define(THREAD, PID, PID, 1, 2);
	TAKE(thread_record, head(RECORD_EXEC, PID, 3), PID, .creator = THREAD, .slot = 1,
	     .tracking = K_TRACED, .process_name = "sh");
	end(PID, 0, 4);
	TAKE(wait_record, head(RECORD_WAIT, PID, 5));
	expect("db() thread0 thread1 sh() thread0 gone1 wait0");
}

static void test_a_live_process_comes_with_its_program(void **state G_GNUC_UNUSED)
{
	origin += 60 * SECOND; /* so that the stream's patience can't run out */
	define(getpid(), getpid(), 0, 0, 1);
	expect("db(found) thread0");
}

static void test_a_second_profile_of_a_service_keeps_its_instance(void **state G_GNUC_UNUSED)
{
	static const struct profile second = { .service = "osd" };

	thread_table_label(&decoder.threads,
			   &(struct probe_update){ PID, .profile = &osd, "osd.1" }, origin);
	thread_table_label(&decoder.threads, &(struct probe_update){ PID, .profile = &second },
			   origin);
	define(PID, PID, 0, 0, 1);
	expect("db(osd.1) thread0");
}

static void test_the_tables_hold_only_what_is_alive_or_just_gone(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	for (int i = 1; i <= 1000; i++) {
		define(PID + i, PID + i, PID, 1, i);
		end(PID + i, 1, i);
	}
	thread_table_label(&decoder.threads, &(struct probe_update){ CHILD, .profile = &late },
			   origin);
	/* A loss is no reason to look for threads in /proc, where these ids are not. */
	counters.events_lost = 1;
	for (int i = 1; i <= 3; i++)
		decoder_sweep(&decoder, origin + i * THREAD_EXITED_LIFETIME);
	assert_int_equal(decoder.threads.threads.size, 1);
	assert_int_equal(decoder.threads.processes.size, 1);
	assert_true(thread_is_watched(thread_table_find(&decoder.threads, PID)));
}

static void test_each_limit_is_said_once_and_counted_at_the_end(void **state G_GNUC_UNUSED)
{
	for (int i = 0; i < THREAD_TABLE_LIMIT + 2; i++)
		TAKE(thread_record, head(RECORD_THREAD, PID + i, 1), .tracking = K_NAMED);
	assert_int_equal(decoder.threads.threads.size, THREAD_TABLE_LIMIT);
	assert_non_null(strstr(said->str, "some go unnamed"));
	g_string_truncate(said, 0);
	for (counters.follows_refused = 1; counters.follows_refused < 7; counters.follows_refused++)
		decoder_sweep(&decoder, origin);
	decoder_end(&decoder, origin);

	g_auto(GStrv) lines = g_strsplit(said->str, "\n", -1);

	assert_int_equal(g_strv_length(lines), 3);
	assert_true(g_str_has_prefix(lines[0], "the targets depend on over 256 other threads"));
	assert_true(g_str_has_suffix(lines[1], "(7 times)"));
}

static void test_a_wait_names_no_thread_whose_definition_was_lost(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	TAKE(wait_record, head(RECORD_WAIT, PID, 9), origin + 2, origin + 8, .waker = OUTSIDER,
	     .cpu_holder = OUTSIDER, .lock_holder = OUTSIDER, .wake = K_WAKE_TASK,
	     .lock = K_LOCK_MUTEX);
	expect("db() thread0 wait0");
	assert_int_equal(last_wait.wait.wake, WAKE_NONE);
	assert_int_equal(
		last_wait.wait.waker | last_wait.wait.cpu_holder | last_wait.wait.lock_holder, 0);
}

static void test_an_open_wait_that_has_just_ended_is_left_out(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	TAKE(wait_record, head(RECORD_WAIT, PID, 9), origin + 2);
	TAKE(wait_record, head(RECORD_OPEN_WAIT, PID, 8), origin + 2);
	TAKE(wait_record, head(RECORD_OPEN_WAIT, PID, 20), origin + 10);
	expect("db() thread0 wait0 open0");
}

static void test_drops_become_a_loss_and_a_strangers_records_are_counted(void **state G_GNUC_UNUSED)
{
	define(PID, PID, 0, 0, 1);
	TAKE(message_record, { origin + 5, PID, .drops = 3, RECORD_UNREAD }, .arrived = origin + 2,
	     .length = 7);
	TAKE(wait_record, head(RECORD_WAIT, THREAD, 6));
	expect("db() thread0 loss0 unread0");
	assert_int_equal(last_message.message.arrived, origin + 2);
	assert_int_equal(decoder.stream.own.events_lost, 1);
}

static void test_objects_are_named_by_path_or_address(void **state G_GNUC_UNUSED)
{
	TAKE(object_record, { .type = RECORD_OBJECT }, 1, 1, 8, .mode = S_IFREG, .is_whole = 1,
	     .path = "wal\0var");
	TAKE(object_record, { .type = RECORD_OBJECT }, 1, 2, 8, .mode = S_IFREG,
	     .path = "wal\0var");
	TAKE(object_record, { .type = RECORD_OBJECT }, 1, 3, 0, .mode = S_IFSOCK, 10, 6,
	     .address = { [10] = 255, 255, 10, 0, 0, 1 });
	expect("/var/wal .../var/wal 10.0.0.1");
}

static void test_a_lock_is_copied_for_the_kernel_side(void **state G_GNUC_UNUSED)
{
	static const uint64_t lock[2] = { 2, 4711 };

	sem_init(&has_copied, 0, 0);
	define(getpid(), getpid(), 0, 0, 1);
	TAKE(lock_record, head(RECORD_LOCK, getpid(), 2), 77, (uintptr_t)lock, (uintptr_t)&lock[1],
	     sizeof(lock));
	sem_wait(&has_copied);
	assert_int_equal(copied.wait_start, 77);
	assert_int_equal(copied.code, 4711);
	assert_memory_equal(copied.bytes, lock, sizeof(lock));
}

/* Touching any process but this one blocks, as a locked memory map would make it. */
#define HEALTHY 1
static sem_t thaw;

static void touch(struct job *job, struct unwinder *unused G_GNUC_UNUSED)
{
	if (job->may_touch && job->pid != HEALTHY)
		sem_wait(&thaw);
}

static struct job *submit(struct workers *workers, pid_t pid)
{
	struct job *job = job_new(sizeof(*job), &(struct job){ .pid = pid, .run = touch });

	assert_true(workers_submit(workers, job));
	return job;
}

/* Waits for it to be run, and returns whether it was let touch its process. */
static bool could_touch(struct workers *workers, struct job *job)
{
	for (; !job->is_done; g_usleep(1000))
		workers_review(workers, clock_now() * 20); /* patience runs out sooner */

	bool may_touch = job->may_touch;

	job_unref(job);
	return may_touch;
}

static void
test_a_stuck_process_costs_others_nothing_and_itself_only_for_now(void **state G_GNUC_UNUSED)
{
	struct workers *workers = decoder.stacks;

	sem_init(&thaw, 0, 0);

	struct job *stuck = submit(workers, PID), *behind = submit(workers, PID);

	assert_true(could_touch(workers, submit(workers, HEALTHY)));
	assert_false(could_touch(workers, behind));
	assert_true(stuck->is_abandoned && !stuck->is_done);
	assert_non_null(strstr(said->str, "a stuck process"));
	sem_post(&thaw);
	assert_true(could_touch(workers, stuck));
	workers_review(workers, clock_now() * 20);
	sem_post(&thaw);
	assert_true(could_touch(workers, submit(workers, PID)));
}

static void
test_any_number_of_stuck_processes_leave_jobs_running_and_hold_up_no_end(void **state G_GNUC_UNUSED)
{
	struct workers *workers = workers_new("test", NULL, notices);

	sem_init(&thaw, 0, 0);
	for (int i = 0; i < 3 * WORKER_MAX_THREADS; i++)
		job_unref(submit(workers, PID + i));
	assert_false(could_touch(workers, submit(workers, HEALTHY)));
	assert_non_null(strstr(said->str, "too many processes are stuck"));
	assert_false(workers_free(workers));
	for (int i = 0; i < WORKER_MAX_THREADS; i++)
		sem_post(&thaw);
}

static void test_the_stream_ends_though_a_look_up_is_stuck(void **state G_GNUC_UNUSED)
{
	sem_init(&thaw, 0, 0);
	origin += 60 * SECOND;

	struct job *stuck = submit(decoder.lookups, PID);

	define(getpid(), getpid(), 0, 0, 1);
	define(PID, PID, 0, 1, 2);
	expect("db(found) thread0 db() thread0");
	assert_false(stuck->is_done);
	sem_post(&thaw);
	could_touch(decoder.lookups, stuck);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, finish)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_a_process_lasts_from_its_first_thread_to_its_last),
		TEST(test_a_thread_that_is_announced_twice_does_not_exit),
		TEST(test_an_exit_never_comes_before_its_threads_definition),
		TEST(test_a_late_exit_spares_the_next_thread_with_that_id),
		TEST(test_a_thread_that_calls_exec_outlives_the_main_thread),
		TEST(test_a_live_process_comes_with_its_program),
		TEST(test_a_second_profile_of_a_service_keeps_its_instance),
		TEST(test_the_tables_hold_only_what_is_alive_or_just_gone),
		TEST(test_each_limit_is_said_once_and_counted_at_the_end),
		TEST(test_a_wait_names_no_thread_whose_definition_was_lost),
		TEST(test_an_open_wait_that_has_just_ended_is_left_out),
		TEST(test_drops_become_a_loss_and_a_strangers_records_are_counted),
		TEST(test_objects_are_named_by_path_or_address),
		TEST(test_a_lock_is_copied_for_the_kernel_side),
		TEST(test_a_stuck_process_costs_others_nothing_and_itself_only_for_now),
		TEST(test_the_stream_ends_though_a_look_up_is_stuck),
		TEST(test_any_number_of_stuck_processes_leave_jobs_running_and_hold_up_no_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
