#include "tests/unit/play.h"

#include <setjmp.h>

#undef fail
#include <cmocka.h>

#include "base/compare.h"

struct play play_new(void)
{
	static const struct {
		uint32_t tid;
		const char *name;
	} threads[] = {
		{ FRONT, "front" },   { WORKER, "worker" },   { HELPER, "helper" },
		{ TICKER, "ticker" }, { REPLICA, "replica" }, { CLIENT, "client" },
	};
	struct scene *scene = scene_new(MODE_ROOTS, true);

	for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
		scene_thread(scene, threads[i].tid, threads[i].name);
	scene_probe(scene, "root+", "submit", "to.job");
	scene_probe(scene, "end", "complete", "from.job");
	scene_probe(scene, "span", "execute", "from.job");
	scene_probe(scene, "mark", "ask", "from.job send.copy");
	scene_probe(scene, "end", "acked", "from.job recv.ack");
	scene_probe(scene, "root+", "serve", "recv.copy to.work");
	scene_probe(scene, "end", "answer", "from.work send.ack");
	scene_probe(scene, "root", "call", "");
	scene_probe(scene, "span", "arrive", "");
	scene_probe(scene, "mark", "ask_osd", "from.job send.copy peer.osd");
	scene_probe(scene, "span!", "lock", "");
	return (struct play){ scene, g_array_new(FALSE, FALSE, sizeof(struct planned)) };
}

void play_clear(struct play *play)
{
	scene_free(play->scene);
	g_array_unref(play->events);
}

void plan(struct play *play, struct planned planned)
{
	g_array_append_val(play->events, planned);
}

void hit(struct play *play, int64_t time, uint32_t tid, uint32_t probe, uint64_t value)
{
	plan(play, (struct planned){ time, { .tid = tid, .type = EVENT_ENTER }, probe, value, 0 });
}

void call(struct play *play, int64_t from, int64_t to, uint32_t tid, uint32_t probe, uint64_t value)
{
	hit(play, from, tid, probe, value);
	plan(play, (struct planned){ to, { .tid = tid, .type = EVENT_EXIT }, probe, 0, 0 });
}

void inner_call(struct play *play, int64_t from, int64_t to, uint32_t tid, uint32_t probe)
{
	plan(play, (struct planned){ from, { .tid = tid, .type = EVENT_ENTER }, probe, 0, 1 });
	if (to)
		plan(play, (struct planned){ to, { .tid = tid, .type = EVENT_EXIT }, probe, 0, 1 });
}

void block(struct play *play, int64_t from, int64_t to, uint32_t tid, struct wait_event wait)
{
	wait.start = at(from);
	wait.woken = at(to);
	wait.state = wait.state ?: WAIT_BLOCKED;
	wait.wake = wait.wake ?: wait.waker ? WAKE_TASK : WAKE_TIMER;
	plan(play,
	     (struct planned){ to, .event = { .tid = tid, .type = EVENT_WAIT, .wait = wait } });
}

void hang(struct play *play, int64_t from, int64_t now, uint32_t tid, struct wait_event wait)
{
	wait.start = at(from);
	wait.state = wait.state ?: WAIT_BLOCKED;
	wait.waker = wait.wake = 0;
	plan(play, (struct planned){
			   now, .event = { .tid = tid, .type = EVENT_OPEN_WAIT, .wait = wait } });
}

void bytes(struct play *play, int64_t time, uint32_t tid, enum event_type type,
	   struct message_event message)
{
	plan(play,
	     (struct planned){ time, .event = { .tid = tid, .type = type, .message = message } });
}

static int compare_times(const void *a, const void *b)
{
	return ORDER(((struct planned *)a)->time, ((struct planned *)b)->time);
}

const struct trace *perform(struct play *play)
{
	const struct trace *slowest = NULL;

	g_array_sort(play->events, compare_times);
	array_each(struct planned, next, play->events) {
		if (next->event.type == EVENT_ENTER)
			scene_enter(play->scene, next->time, next->event.tid, next->probe,
				    1 + next->nesting, next->value);
		else if (next->event.type == EVENT_EXIT)
			scene_exit(play->scene, next->time, next->event.tid, next->probe,
				   1 + next->nesting);
		else
			scene_add(play->scene, next->time, next->event);
	}
	for (uint32_t i = scene_finish(play->scene); i--;)
		if (!slowest ||
		    trace_duration(scene_trace(play->scene, i)) > trace_duration(slowest))
			slowest = scene_trace(play->scene, i);
	assert_non_null(slowest);
	return slowest;
}

const struct cause *assert_blames(struct play *play, enum activity activity, const char *thread,
				  int64_t least)
{
	const struct trace *trace = perform(play);
	const struct cause *cause = &trace->cause;

	if (cause->activity != activity || !g_str_equal(cause->culprit.place.thread, thread) ||
	    cause->culprit_time < least * MICROSECOND)
		fail_msg("not %s in %s: %s", activity_name(activity), thread, trace->summary);
	return cause;
}

void add_bystanders(struct play *play)
{
	block(play, 1, 200 * MS, CLIENT, ASLEEP);
	block(play, 1, 200 * MS, TICKER, ASLEEP);
}
