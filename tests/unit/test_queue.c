/* The bounded queue and its consumers. Items are small numbers, which are also their ranks. */
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>

#include "base/clock.h"
#include "base/queue.h"

#undef fail
#include <cmocka.h>

struct tally {
	atomic_long dropped, consumed; /* sums of items */
	sem_t arrived, leave, freed;
};

static void count_drop(void *item, void *tally)
{
	((struct tally *)tally)->dropped += GPOINTER_TO_INT(item);
}

static void count(void *item, void *tally)
{
	((struct tally *)tally)->consumed += GPOINTER_TO_INT(item);
}

static void count_when_let(void *item, void *context)
{
	struct tally *tally = context;

	sem_post(&tally->arrived);
	sem_wait(&tally->leave);
	count(item, tally);
}

static void tell_freed(void *tally)
{
	sem_post(&((struct tally *)tally)->freed);
}

static int64_t own_value(const void *item)
{
	return GPOINTER_TO_INT(item);
}

static struct queue *start(struct tally *tally, struct queue_options options)
{
	*tally = (struct tally){ 0 };
	sem_init(&tally->arrived, 0, 0);
	sem_init(&tally->leave, 0, 0);
	sem_init(&tally->freed, 0, 0);
	options.drop = count_drop;
	options.rank = own_value;
	options.context = tally;
	options.free_context = tell_freed;
	return queue_new(&options);
}

static bool push(struct queue *queue, int item, size_t weight, enum queue_when_full when_full)
{
	return queue_push(queue, GINT_TO_POINTER(item), weight, when_full);
}

static int pop(struct queue *queue, nanos_t deadline)
{
	return GPOINTER_TO_INT(queue_pop(queue, deadline));
}

static void test_only_a_lone_or_exceeding_item_passes_the_limit(G_GNUC_UNUSED void **state)
{
	struct tally tally;
	struct queue *queue = start(&tally, (struct queue_options){ .limit = 10 });

	assert_true(push(queue, 1, 50, QUEUE_REFUSE));
	assert_false(push(queue, 2, 1, QUEUE_REFUSE));
	assert_true(push(queue, 4, 1, QUEUE_EXCEED));
	assert_int_equal(queue_weight(queue), 51);
	assert_int_equal(pop(queue, 0), 1);
	assert_true(push(queue, 8, 9, QUEUE_REFUSE));
	assert_int_equal(tally.dropped, 2);
	queue_free(queue);
	assert_int_equal(tally.dropped, 2 + 4 + 8);
}

static void test_eviction_drops_the_lowest_and_keeps_the_order(G_GNUC_UNUSED void **state)
{
	const int items[] = { 50, 10, 70, 20, 5, 60 };
	struct tally tally;
	struct queue *queue = start(&tally, (struct queue_options){ .limit = 6 });

	for (size_t i = 0; i < G_N_ELEMENTS(items); i++)
		push(queue, items[i], 2, QUEUE_EVICT);
	assert_int_equal(tally.dropped, 10 + 20 + 5);
	assert_int_equal(pop(queue, 0), 50);
	assert_int_equal(pop(queue, 0), 70);
	assert_int_equal(pop(queue, 0), 60);
	assert_int_equal(pop(queue, 0), 0);
	queue_free(queue);
}

static void test_nothing_is_evicted_for_an_item_that_still_would_not_fit(G_GNUC_UNUSED void **state)
{
	struct tally tally;
	struct queue *queue = start(&tally, (struct queue_options){ .limit = 10 });

	push(queue, 1, 1, QUEUE_EVICT);
	push(queue, 100, 8, QUEUE_EVICT);
	assert_false(push(queue, 50, 5, QUEUE_EVICT));
	assert_int_equal(queue_weight(queue), 9);
	assert_int_equal(tally.dropped, 50);
	queue_free(queue);
}

static void test_pop_waits_until_its_deadline_or_the_close(G_GNUC_UNUSED void **state)
{
	struct tally tally;
	struct queue *queue = start(&tally, (struct queue_options){ .limit = 9 });
	nanos_t deadline = clock_now() + 20 * MILLISECOND;

	assert_int_equal(pop(queue, deadline), 0);
	assert_true(clock_now() >= deadline);
	push(queue, 1, 1, QUEUE_REFUSE);
	queue_close(queue);
	assert_false(push(queue, 2, 1, QUEUE_EXCEED));
	assert_int_equal(pop(queue, NEVER), 1);
	assert_int_equal(pop(queue, NEVER), 0);
	queue_free(queue);
}

static void test_every_item_is_either_consumed_or_dropped(G_GNUC_UNUSED void **state)
{
	for (int when_full = QUEUE_REFUSE; when_full <= QUEUE_EXCEED; when_full++) {
		struct tally tally;
		struct queue *queue = start(
			&tally,
			(struct queue_options){ .limit = 20, .consume = count, .max_threads = 3 });

		for (int i = 1; i <= 2000; i++) {
			push(queue, i, 1 + i % 7, when_full);
			assert_true(when_full == QUEUE_EXCEED || queue_weight(queue) <= 20);
		}
		assert_true(queue_finish(queue, NEVER));
		assert_int_equal(tally.consumed + tally.dropped, 2000 * 2001 / 2);
		if (when_full == QUEUE_WAIT || when_full == QUEUE_EXCEED)
			assert_int_equal(tally.dropped, 0);
		queue_free(queue);
		assert_int_equal(sem_trywait(&tally.freed), 0);
	}
}

static void test_stuck_consumers_are_left_behind_and_free_the_context(G_GNUC_UNUSED void **state)
{
	static struct tally tally;
	struct queue *queue = start(
		&tally,
		(struct queue_options){ .limit = 9, .consume = count_when_let, .max_threads = 2 });

	for (int item = 1; item <= 4; item *= 2)
		push(queue, item, 1, QUEUE_REFUSE);
	sem_wait(&tally.arrived);
	sem_wait(&tally.arrived);
	assert_false(queue_finish(queue, clock_now() + MILLISECOND));
	queue_free(queue);
	assert_int_equal(tally.dropped, 4);
	assert_int_equal(sem_trywait(&tally.freed), -1);
	sem_post(&tally.leave);
	sem_post(&tally.leave);
	sem_wait(&tally.freed);
	assert_int_equal(tally.consumed, 1 + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_only_a_lone_or_exceeding_item_passes_the_limit),
		cmocka_unit_test(test_eviction_drops_the_lowest_and_keeps_the_order),
		cmocka_unit_test(test_nothing_is_evicted_for_an_item_that_still_would_not_fit),
		cmocka_unit_test(test_pop_waits_until_its_deadline_or_the_close),
		cmocka_unit_test(test_every_item_is_either_consumed_or_dropped),
		cmocka_unit_test(test_stuck_consumers_are_left_behind_and_free_the_context),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
