/* The worker and the threaded sink. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include "exporter/threaded.h"
#include "exporter/worker.h"
#include "sample_trace.h"

#undef fail
#include <cmocka.h>

#define HOUR (3600 * SECOND)

/* A consumer that says when it has a batch, and then needs leave to go on. */
struct gate {
	struct sink sink;
	sem_t arrived, leave;
	GString *seen;
};

static void gate_pass(struct gate *gate, int64_t number)
{
	g_string_append_printf(gate->seen, "%d ", (int)number);
	sem_post(&gate->arrived);
	sem_wait(&gate->leave);
}

static void gate_consume(G_GNUC_UNUSED struct trace *const *traces, size_t n_traces, void *gate)
{
	gate_pass(gate, n_traces);
}

static void gate_consume_durations(struct trace *const *traces, size_t n_traces, void *gate)
{
	for (size_t i = 0; i < n_traces; i++)
		gate_pass(gate, trace_duration(traces[i]));
}

static void gate_add(struct sink *sink, struct trace *trace)
{
	gate_pass((struct gate *)sink, trace_duration(trace));
}

static bool gate_finish(G_GNUC_UNUSED struct sink *sink,
			G_GNUC_UNUSED const struct overview *overview, G_GNUC_UNUSED GError **error)
{
	return true;
}

static void gate_free(struct sink *sink)
{
	g_string_free(((struct gate *)sink)->seen, TRUE);
}

static void gate_init(struct gate *gate, unsigned passes)
{
	gate->sink = (struct sink){ .add = gate_add, .finish = gate_finish, .free = gate_free };
	gate->seen = g_string_new(NULL);
	sem_init(&gate->arrived, 0, 0);
	sem_init(&gate->leave, 0, passes);
}

static struct worker *start(struct gate *gate, struct worker_options options)
{
	gate_init(gate, 1000);
	options.max_spans = options.max_spans ?: 99;
	options.max_bytes = SIZE_MAX / 2;
	options.batch_spans = options.batch_spans ?: options.max_spans;
	options.batch_bytes = options.batch_bytes ?: SIZE_MAX;
	options.delay = options.delay ?: HOUR;
	options.consume = gate_consume;
	options.context = gate;
	return worker_start(&options);
}

static void add(struct worker *worker, int count, unsigned spans)
{
	for (int i = 0; i < count; i++) {
		g_autoptr(Trace) trace = sample_trace(1, spans);

		worker_add(worker, trace);
	}
}

static void expect_batches(struct worker *worker, struct gate *gate, const char *sizes)
{
	worker_finish(worker);
	assert_string_equal(gate->seen->str, sizes);
	assert_int_equal(worker_spans_dropped(worker), 0);
	worker_free(worker);
	gate_free(&gate->sink);
}

static void test_full_batch_leaves_at_once_and_the_rest_at_the_end(G_GNUC_UNUSED void **state)
{
	struct gate gate;
	struct worker *worker = start(&gate, (struct worker_options){ .batch_spans = 10 });

	add(worker, 5, 3);
	sem_wait(&gate.arrived);
	expect_batches(worker, &gate, "3 2 ");
}

static void test_batch_is_full_by_its_bytes_too(G_GNUC_UNUSED void **state)
{
	g_autoptr(Trace) one = sample_trace(1, 1);
	struct gate gate;
	struct worker *worker =
		start(&gate, (struct worker_options){ .batch_bytes = 2 * trace_bytes(one) });

	add(worker, 3, 1);
	sem_wait(&gate.arrived);
	expect_batches(worker, &gate, "2 1 ");
}

static void test_lone_trace_leaves_after_the_delay(G_GNUC_UNUSED void **state)
{
	struct gate gate;
	struct worker *worker = start(&gate, (struct worker_options){ .delay = 30 * MILLISECOND });
	gint64 before = g_get_monotonic_time();

	add(worker, 1, 1);
	sem_wait(&gate.arrived);
	assert_true(g_get_monotonic_time() - before >= 30000);
	expect_batches(worker, &gate, "1 ");
}

static void test_blocking_worker_loses_nothing_through_a_tiny_queue(G_GNUC_UNUSED void **state)
{
	struct gate gate;
	struct worker *worker =
		start(&gate, (struct worker_options){ .max_spans = 4, .blocking = true });

	add(worker, 4, 3);
	add(worker, 2, 9);
	expect_batches(worker, &gate, "1 1 1 1 1 1 ");
}

static void test_queue_is_full_by_its_spans_and_drops_the_fastest(G_GNUC_UNUSED void **state)
{
	const nanos_t durations[] = { 1, 50, 10, 70, 20, 5, 60 };
	struct gate gate;

	gate_init(&gate, 0);
	struct worker *worker =
		worker_start(&(struct worker_options){ .max_spans = 6,
						       .max_bytes = 1 << 30,
						       .batch_spans = 1,
						       .consume = gate_consume_durations,
						       .context = &gate });

	for (size_t i = 0; i < G_N_ELEMENTS(durations); i++) {
		g_autoptr(Trace) trace = sample_trace(durations[i], 2);

		worker_add(worker, trace);
		if (!i)
			sem_wait(&gate.arrived);
	}
	for (int i = 0; i < 4; i++)
		sem_post(&gate.leave);
	worker_finish(worker);
	assert_string_equal(gate.seen->str, "1 50 70 60 ");
	assert_int_equal(worker_spans_dropped(worker), 6);
	worker_free(worker);
	gate_free(&gate.sink);
}

static void test_stuck_file_never_blocks_and_its_drops_are_an_error(G_GNUC_UNUSED void **state)
{
	g_autoptr(Trace) first = sample_trace(99, 2);
	g_autoptr(GError) error = NULL;
	struct gate gate;

	gate_init(&gate, 0);
	struct sink *sink = threaded_sink_new(&gate.sink, "out.jsonl", 2 * trace_bytes(first));

	sink->add(sink, first);
	sem_wait(&gate.arrived);
	for (int duration = 1; duration <= 5; duration++) {
		g_autoptr(Trace) trace = sample_trace(duration, 2);

		sink->add(sink, trace);
	}
	assert_int_equal(sink->counts(sink).spans_dropped, 6);
	for (int i = 0; i < 3; i++)
		sem_post(&gate.leave);
	assert_false(sink->finish(sink, NULL, &error));
	assert_string_equal(gate.seen->str, "99 4 5 ");
	assert_non_null(strstr(error->message, "out.jsonl lacks 6 spans"));
	sink->free(sink);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_queue_is_full_by_its_spans_and_drops_the_fastest),
		cmocka_unit_test(test_full_batch_leaves_at_once_and_the_rest_at_the_end),
		cmocka_unit_test(test_batch_is_full_by_its_bytes_too),
		cmocka_unit_test(test_lone_trace_leaves_after_the_delay),
		cmocka_unit_test(test_blocking_worker_loses_nothing_through_a_tiny_queue),
		cmocka_unit_test(test_stuck_file_never_blocks_and_its_drops_are_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
