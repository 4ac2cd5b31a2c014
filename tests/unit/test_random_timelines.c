/* Whatever the events, every path tiles its request and every share adds up. */
#include "tests/unit/scene.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#define THREADS 5
#define SEEDS 300

static struct wait_event random_wait(GRand *random, int64_t now)
{
	int64_t start = now - g_rand_int_range(random, 0, g_rand_boolean(random) ? 3000 : 30);
	struct wait_event wait = {
		.start = at(start) - g_rand_int_range(random, 0, 1000),
		/* Before the wait began, inside it, or after it ended. */
		.woken = at(g_rand_int_range(random, start - 20, now + 20)) +
			 g_rand_int_range(random, 0, 1000),
		.stack_pointer = g_rand_int_range(random, 0, 9) ? 0 : scene_frame(2),
		.waker = 100 + g_rand_int_range(random, 0, THREADS + 1),
		.syscall = g_rand_int_range(random, -1, 500),
		.state = g_rand_boolean(random) ? WAIT_BLOCKED
						: g_rand_int_range(random, 0, WAIT_UNSEEN + 1),
		.wake = g_rand_boolean(random) ? WAKE_TASK
					       : g_rand_int_range(random, 0, WAKE_INTERRUPT + 1),
		.flags = g_rand_int_range(random, 0, 4) ? 0 : g_rand_int_range(random, 0, 32),
	};

	return wait;
}

static struct event random_rarity(GRand *random, uint32_t tid, uint32_t probe)
{
	uint32_t other = 100 + g_rand_int_range(random, 0, THREADS);
	uint64_t stream = g_rand_int_range(random, 0, 4);

	switch (g_rand_int_range(random, 0, 40)) {
	case 0:
		return (struct event){ .tid = tid, .type = EVENT_LOSS };
	case 1:
		return (struct event){ .tid = tid, .type = EVENT_THREAD_EXIT };
	case 2 ... 5:
		return (struct event){ .tid = tid,
				       .type = EVENT_THREAD,
				       .thread = { 1 + tid % 2, other, THREAD_TRACED, "new" } };
	case 6:
		return (struct event){ .type = EVENT_PROBE_STATE,
				       .probe_state = { probe ?: ALL_PROBES,
							g_rand_boolean(random) } };
	case 7 ... 14:
		return (struct event){ .tid = tid,
				       .type = g_rand_boolean(random) ? EVENT_UNWIND : EVENT_EXIT,
				       .call = { scene_frame(stream), probe,
						 .exit = g_rand_int_range(random, 0,
									  EXIT_THROWN + 1) } };
	default:
		return (struct event){ .tid = tid,
				       .type = g_rand_boolean(random) ? EVENT_SEND : EVENT_RECEIVE,
				       .message = { stream, stream ^ 1,
						    g_rand_int_range(random, 0, 9),
						    g_rand_int_range(random, 0, 5),
						    .flags = g_rand_int_range(random, 0, 16) } };
	}
}

static void add_random_event(struct scene *scene, GRand *random, int64_t now)
{
	uint32_t tid = 100 + g_rand_int_range(random, 0, THREADS);
	uint32_t probe = g_rand_int_range(random, 0, scene->n_probes);
	int depth = g_rand_int_range(random, 1, 5) + (g_rand_int_range(random, 0, 30) ? 0 : 100000);
	int kind = g_rand_int_range(random, 0, 20);

	if (kind < 5)
		scene_enter(scene, now, tid, probe, depth, g_rand_int_range(random, 0, 3));
	else if (kind < 11)
		scene_exit(scene, now, tid, probe, depth);
	else if (kind < 18)
		scene_add(scene, now,
			  (struct event){ .tid = tid,
					  .type = kind < 17 ? EVENT_WAIT : EVENT_OPEN_WAIT,
					  .wait = random_wait(random, now) });
	else
		scene_add(scene, now, random_rarity(random, tid, probe));
}

static void add_probes(struct scene *scene, bool keyed)
{
	scene_probe(scene, "root", "request", "attr.n");
	scene_probe(scene, "span", "step", "");
	scene_probe(scene, "root+", "begin", keyed ? "to.job" : "");
	scene_probe(scene, "end", "finish", keyed ? "from.job recv.reply" : "");
	if (!keyed)
		return;
	scene_probe(scene, "span", "execute", "from.job send.copy");
	scene_probe(scene, "root+", "serve", "recv.copy to.work");
	scene_probe(scene, "end", "answer", "from.work send.reply");
}

static void test_shares_add_up_with_early_missing_and_reordered_events(void **state G_GNUC_UNUSED)
{
	uint32_t traces = 0, spans = 0;

	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		g_autoptr(GRand) random = g_rand_new_with_seed(seed);
		g_autoptr(Scene) scene = scene_new(seed % 5 < 4 ? seed % 5 : MODE_ROOTS,
						   seed % 5 == 4 || seed % 10 == 0);
		int64_t now = 5000;

		scene->model->options.history_bytes = seed % 3 ? DEFAULT_HISTORY_BYTES : 4096;
		scene->model->options.unfinished_after = 150 * MILLISECOND;
		add_probes(scene, seed % 5 == 4 || seed % 10 == 0);
		for (uint32_t tid = 100; tid < 100 + THREADS; tid++)
			scene_thread(scene, tid, "thread");
		for (int i = 0; i < 1000; i++) {
			now += g_rand_boolean(random) ? g_rand_int_range(random, 0, 3)
						      : g_rand_int_range(random, -100, 1500);
			add_random_event(scene, random, now);
		}
		traces += scene_finish(scene);
		for (uint32_t i = 0; i < scene->traces->len; i++)
			spans += scene_trace(scene, i)->spans->len;
	}
	assert_true(traces > 10 * SEEDS && spans > 3 * traces);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_shares_add_up_with_early_missing_and_reordered_events),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
