#include "attach/overhead.h"

#define REVIEW_PERIOD (400 * MILLISECOND)
#define MAX_NAMES 8

static void hold_state(struct overhead *overhead, nanos_t time, uint32_t probe, bool active)
{
	stream_hold(overhead->stream, &(struct event){ .time = time,
						       .type = EVENT_PROBE_STATE,
						       .probe_state = { probe, active } });
}

void overhead_note_turn(struct overhead *overhead, nanos_t time, bool is_probing)
{
	if (overhead->probing_since < time)
		overhead->probed_for += time - overhead->probing_since;
	overhead->probing_since = is_probing ? time : NEVER;
	hold_state(overhead, time, ALL_PROBES, is_probing);
}

static void remove_hooks(struct overhead *overhead, const struct verdict *verdict)
{
	const GPtrArray *hooks = verdict->removals;
	g_autoptr(GString) names = g_string_new(NULL);

	for (unsigned i = 0; i < hooks->len; i++) {
		struct hook *hook = hooks->pdata[i];

		hooks_mute(overhead->hooks, hook);
		if (hook->probe)
			hold_state(overhead, clock_now(), hook->probe->id, false);
		if (i < MAX_NAMES)
			g_string_append_printf(names, "%s%s", i ? ", " : "", hook->name);
	}
	if (hooks->len > MAX_NAMES)
		g_string_append_printf(names, " and %u more", hooks->len - MAX_NAMES);
	probe_manager_send(overhead->manager, (struct probe_task){ .kind = TASK_PRUNE });
	notice_once(
		overhead->notices,
		"probes took about %.0f%% of a thread's time, over the limit of %g%%: removed %s\n"
		"  to keep every probe, raise --max-overhead; 100%% is no limit",
		100 * verdict->worst_load, 100 * overhead->limit, names->str);
}

static void lower_duty(struct overhead *overhead, const struct verdict *verdict)
{
	overhead->duty = verdict->duty;
	probe_manager_send(overhead->manager,
			   (struct probe_task){ .kind = TASK_DUTY, .duty = verdict->duty });
	notice_once(
		overhead->notices,
		"probes took about %.0f%% of a thread's time, over the limit of %g%%, and requests "
		"need them: falling back to --duty %.0f%%\n"
		"  requests that don't fit in a turn of %.0f ms are lost; to see all, raise "
		"--max-overhead",
		100 * verdict->worst_load, 100 * overhead->limit, 100 * verdict->duty,
		1000 * verdict->duty);
}

void overhead_review(struct overhead *overhead, nanos_t time)
{
	bool is_probing = overhead->probing_since != NEVER;
	nanos_t probed_for = overhead->probed_for + MAX(0, time - overhead->probing_since);

	/* A duty cycle is judged by whole turns, each once its records are in. */
	if (is_probing ? probed_for < REVIEW_PERIOD : !probed_for)
		return;

	struct verdict verdict = guard_review(overhead->guard, probed_for, overhead->duty);

	overhead->probed_for = 0;
	if (is_probing)
		overhead->probing_since = time;
	if (verdict.removals->len)
		remove_hooks(overhead, &verdict);
	if (verdict.duty < overhead->duty)
		lower_duty(overhead, &verdict);
	g_ptr_array_unref(verdict.removals);
}
