#include "attach/guard.h"

#include <bpf/libbpf.h>
#include <unistd.h>

#include "attach/budget.h"
#include "attach/priority.h"
#include "base/each.h"
#include "base/log.h"
#include "base/queue.h"

#define REVIEW_PERIOD (50 * MILLISECOND)
#define STUCK_CHECK_PERIOD SECOND
#define DUTY_PERIOD SECOND
/* Each pause cuts off the requests under way, so there should be few. */
#define MIN_PAUSE (250 * MILLISECOND)
/* A probe that was removed is tried again after this long, which doubles while it stays too costly.
 */
#define FIRST_REST (2 * SECOND)
#define LONGEST_REST (8 * SECOND)
/* If a removed probe is still hit after this long, all probes pause. */
#define REMOVAL_PATIENCE (300 * MILLISECOND)
#define MAX_NAMES 8
/* Putting probes in costs something too, and holds up every fork on the host. */
#define LIGHT_WINDOW (4 * SECOND)
#define LIGHT_REVIEW_PERIOD (100 * MILLISECOND)
#define LIGHT_PAUSED_PERIOD (500 * MILLISECOND) /* of reviews, while no probe is in */
#define LIGHT_MIN_PAUSE (60 * SECOND)

struct resting_hook {
	struct hook *hook;
	nanos_t since, length;
	bool is_over;
};

struct guard {
	struct guard_options with;
	GThread *thread;
	struct queue *wake_ups;
	_Atomic bool must_stop, must_suspend, is_suspended;

	/* The rest is the thread's own. */
	struct ring_buffer *ring;
	struct budget *budget;
	GHashTable *resting;  /* by hook: those that were ever removed */
	GHashTable *debugged; /* a set of thread ids */
	unsigned paused;      /* enum pause_reason */
	nanos_t probing_since, paused_at, interrupted_at, next_turn, next_stuck_check;
	bool has_told_of_pauses;
};

static void set_paused(struct guard *guard, enum pause_reason reason, bool is_paused)
{
	if (is_paused == !!(guard->paused & reason))
		return;
	guard->paused ^= reason;
	link_table_pause(guard->with.links, reason, is_paused);
}

static int take_record(void *context, void *data, size_t size G_GNUC_UNUSED)
{
	struct guard *guard = context;
	const struct guard_record *record = data;

	if (record->type == GUARD_DEBUGGED) {
		if (!guard->with.allows_debuggers)
			g_hash_table_add(guard->debugged, GUINT_TO_POINTER(record->tid));
		return 0;
	}

	struct cost_sample sample = {
		record->time,      record->elapsed, record->cpu_time,
		record->preempted, record->tid,     guard->with.hooks->sites[record->site].hook
	};
	const struct resting_hook *resting = g_hash_table_lookup(guard->resting, sample.hook);

	if (!resting || resting->is_over || sample.time > resting->since + REMOVAL_PATIENCE)
		budget_charge(guard->budget, &sample);
	return 0;
}

/* Returns true if it is the hook's first rest. */
static bool begin_rest(struct guard *guard, struct hook *hook, nanos_t now)
{
	const struct resting_hook *last = g_hash_table_lookup(guard->resting, hook);
	struct resting_hook resting = { hook, now, FIRST_REST, false };

	if (last && now - last->since < 2 * last->length)
		resting.length = MIN(2 * last->length, LONGEST_REST);
	log_debug("%s costs too much: out for %d s", hook->name, (int)(resting.length / SECOND));
	link_table_set_costly(guard->with.links, hook, true);
	return g_hash_table_insert(guard->resting, hook, g_memdup2(&resting, sizeof(resting)));
}

static void remove_hooks(struct guard *guard, const struct budget_verdict *verdict, nanos_t now)
{
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned n_new = 0;

	pointer_each(struct hook, hook, verdict->removals)
		if (begin_rest(guard, hook, now) && ++n_new <= MAX_NAMES)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", hook->name);
	if (n_new > MAX_NAMES)
		g_string_append_printf(names, " and %u more", n_new - MAX_NAMES);
	if (n_new)
		notice_once(
			guard->with.notices,
			"probes took about %.0f%% of the target's time, over the limit of %g%%: "
			"removed %s\n"
			"  they come back when the load allows; to keep them, raise --max-overhead "
			"(100%% is no limit)",
			100 * verdict->worst_share, 100 * guard->with.limit, names->str);
}

static void end_rests(struct guard *guard, nanos_t now)
{
	hash_each(struct resting_hook, resting, guard->resting) {
		if (resting->is_over || now < resting->since + resting->length)
			continue;
		resting->is_over = true;
		link_table_set_costly(guard->with.links, resting->hook, false);
	}
}

static void pause_for_cost(struct guard *guard, const struct budget_verdict *verdict, nanos_t now)
{
	guard->paused_at = now;
	set_paused(guard, PAUSE_COSTLY, true);
	log_debug("probes took %.0f%% of the time: all are out", 100 * verdict->worst_share);
	if (!guard->has_told_of_pauses && guard->with.is_light)
		notice_once(guard->with.notices,
			    "timing every request took about %.1f%% of the target's time, over the "
			    "limit of %g%%: "
			    "while this load lasts, stalls are found by sampling threads\n"
			    "  the probes are tried again each minute; to keep them in, raise "
			    "--max-overhead",
			    100 * verdict->worst_share, 100 * guard->with.limit);
	else if (!guard->has_told_of_pauses)
		notice_once(guard->with.notices,
			    "probes took about %.0f%% of the target's time, over the limit of "
			    "%g%%, and "
			    "requests need them: they take turns while this load lasts\n"
			    "  between turns only stalls of 200 ms or more are seen; to see every "
			    "request, raise "
			    "--max-overhead",
			    100 * verdict->worst_share, 100 * guard->with.limit);
	guard->has_told_of_pauses = true;
}

static void review_cost(struct guard *guard, nanos_t now)
{
	/* Classic probes are slow to close, and must not pile up. */
	bool may_add = !link_table_is_closing(guard->with.links);

	if (guard->paused & PAUSE_COSTLY && may_add &&
	    now - guard->paused_at >= (guard->with.is_light ? LIGHT_MIN_PAUSE : MIN_PAUSE) &&
	    budget_is_repaid(guard->budget, now))
		set_paused(guard, PAUSE_COSTLY, false);
	if (guard->probing_since == NEVER)
		return;

	struct budget_verdict verdict = budget_review(guard->budget, now);

	remove_hooks(guard, &verdict, now);
	if (verdict.must_pause)
		pause_for_cost(guard, &verdict, now);
	else if (may_add && !verdict.removals->len)
		end_rests(guard, now);
	g_ptr_array_unref(verdict.removals);
}

/* Returns when it is next due. A turn counts from when the probes were in. */
static nanos_t run_duty_cycle(struct guard *guard, nanos_t now)
{
	double duty = guard->with.duty;

	if (guard->paused & PAUSE_DUTY) {
		if (now < guard->next_turn)
			return guard->next_turn;
		set_paused(guard, PAUSE_DUTY, link_table_is_closing(guard->with.links));
		return NEVER;
	}
	if (duty >= 1 || guard->probing_since == NEVER)
		return NEVER;

	nanos_t end = guard->probing_since + (nanos_t)(duty * DUTY_PERIOD);

	if (now < end)
		return end;
	set_paused(guard, PAUSE_DUTY, true);
	/* A fixed period could keep missing work that is periodic itself. */
	return guard->next_turn =
		       now + (1 - duty) * DUTY_PERIOD * g_random_double_range(0.75, 1.25);
}

/* A debugger saves the byte under each of its own breakpoints, and would later put ours back. */
static void review_debuggers(struct guard *guard)
{
	pid_t debugger = 0, held = 0;

	hash_each(void, tid, guard->debugged) {
		pid_t found = procfs_debugger(GPOINTER_TO_INT(tid));

		if (!found || found == getpid()) {
			g_hash_table_iter_remove(&tid_iter);
			continue;
		}
		debugger = found;
		held = GPOINTER_TO_INT(tid);
		break;
	}
	if (debugger && !(guard->paused & PAUSE_DEBUGGED))
		notice_once(
			guard->with.notices,
			"a debugger (%d) holds thread %d, so the probes are out until it lets go\n"
			"  if it sets no breakpoints, as strace, --force keeps them in",
			debugger, held);
	set_paused(guard, PAUSE_DEBUGGED, debugger);
}

/* Returns whether we are suspended, or on the way there. */
static bool review_suspension(struct guard *guard)
{
	bool must_suspend = guard->must_suspend;

	/* A file may have been written to meanwhile. */
	if (!must_suspend)
		leases_review(guard->with.leases);
	set_paused(guard, PAUSE_SUSPENDED, must_suspend);
	if (must_suspend && !link_table_is_closing(guard->with.links)) {
		leases_release_all(guard->with.leases);
		guard->is_suspended = true;
	}
	return must_suspend;
}

/* A light guard's window is long, and would never fill if each interruption began a new one. */
static void follow_probing(struct guard *guard, nanos_t since)
{
	if (since == guard->probing_since)
		return;
	if (since == NEVER)
		guard->interrupted_at =
			guard->with.is_light && !(guard->paused & PAUSE_COSTLY) ? clock_now() : 0;
	else if (guard->interrupted_at)
		budget_skip(guard->budget, MAX(0, since - guard->interrupted_at));
	else
		budget_restart(guard->budget, since);
	guard->probing_since = since;
}

/* Returns when it should look again. */
static nanos_t review(struct guard *guard)
{
	follow_probing(guard, link_table_probing_since(guard->with.links));
	ring_buffer__consume(guard->ring);
	review_debuggers(guard);
	review_cost(guard, clock_now());
	if (clock_now() >= guard->next_stuck_check) {
		link_table_check_stuck(guard->with.links, false);
		guard->next_stuck_check = clock_now() + STUCK_CHECK_PERIOD;
	}
	if (review_suspension(guard))
		return clock_now() + REVIEW_PERIOD / 5;

	nanos_t now = clock_now(), next_turn = run_duty_cycle(guard, now);

	if (guard->with.is_light && guard->paused & PAUSE_COSTLY &&
	    !link_table_is_closing(guard->with.links))
		return now + LIGHT_PAUSED_PERIOD;

	return MIN(next_turn, now + (guard->with.is_light ? LIGHT_REVIEW_PERIOD : REVIEW_PERIOD));
}

static void *run(void *data)
{
	struct guard *guard = data;

	priority_set_urgent(true);
	while (!guard->must_stop)
		queue_pop(guard->wake_ups, review(guard));
	link_table_check_stuck(guard->with.links, true);
	set_paused(guard, PAUSE_STOPPING, true);
	while (link_table_is_closing(guard->with.links))
		g_usleep(5 * MILLISECOND / MICROSECOND);
	leases_release_all(guard->with.leases);
	return NULL;
}

struct guard *guard_start(const struct guard_options *options)
{
	struct guard *guard = g_new0(struct guard, 1);

	guard->with = *options;
	guard->wake_ups = queue_new(&(struct queue_options){ .limit = 1 });
	guard->ring = ring_buffer__new(options->kernel->guard_ring_fd, take_record, guard, NULL);
	if (!guard->ring)
		g_error("cannot map the guard's ring: out of memory or descriptors");
	guard->budget = budget_new(options->limit, options->duty, clock_now());
	if (options->is_light)
		budget_set_window(guard->budget, LIGHT_WINDOW);
	guard->resting = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	guard->debugged = g_hash_table_new(NULL, NULL);
	guard->probing_since = NEVER;
	guard->thread = g_thread_new("waitspan-guard", run, guard);
	return guard;
}

void guard_wake(struct guard *guard)
{
	queue_push(guard->wake_ups, guard, 1, QUEUE_REFUSE);
}

void guard_stop(struct guard *guard)
{
	guard->must_stop = true;
	guard_wake(guard);
}

void guard_suspend(struct guard *guard, bool is_suspended)
{
	guard->is_suspended = false;
	guard->must_suspend = is_suspended;
	guard_wake(guard);
}

bool guard_is_suspended(const struct guard *guard)
{
	return guard->is_suspended;
}

void guard_free(struct guard *guard)
{
	guard_stop(guard);
	g_thread_join(guard->thread);
	ring_buffer__free(guard->ring);
	budget_free(guard->budget);
	g_hash_table_unref(guard->resting);
	g_hash_table_unref(guard->debugged);
	queue_free(guard->wake_ups);
	g_free(guard);
}
