#include "watch/timers.h"

#include "base/pool.h"

/* After this long with no false alarm, patience halves. */
#define PATIENCE_LASTS (600 * SECOND)
#define MOST_RANKED 64

struct timer {
	GList link;
	uint64_t key;
	nanos_t start;
	struct latency_series *series;
	uint32_t pid;
	bool is_keyed, was_looked_at;
};

/* What is kept of a probe's definition. */
struct timer_probe {
	struct {
		enum probe_role role;
		char *name;
		bool awaits_end, is_client, restarts, has_key;
	} lines[MAX_PROBE_LINES];
	struct {
		uint8_t line;
		uint64_t name;
	} keys[MAX_PROBE_FIELDS];
	uint8_t n_lines;
};

struct timers {
	nanos_t threshold, patience, patient_until;
	struct watched_tasks *tasks;
	struct latencies *latencies;
	uint64_t *n_lost, events_lost;
	struct table probes, by_key;
	GQueue open; /* the oldest first */
	struct alarm ended;
	bool had_suspect; /* in this look */
	bool is_paused;   /* the probes are out, so a late hit would never get its end */
};

enum key_kind {
	KEY_OF_THREAD = 1,
	KEY_OF_CALL,
};

struct timers *timers_new(nanos_t threshold, struct watched_tasks *tasks,
			  struct latencies *latencies, uint64_t *n_lost)
{
	struct timers timers = { threshold, threshold / 4, .tasks = tasks, .latencies = latencies };

	timers.n_lost = n_lost;
	return g_memdup2(&timers, sizeof(timers));
}

static void free_probe(void *data)
{
	struct timer_probe *probe = data;

	for (unsigned i = 0; i < probe->n_lines; i++)
		g_free(probe->lines[i].name);
	g_free(probe);
}

static void drop(struct timers *timers, struct timer *timer)
{
	table_remove(&timers->by_key, timer->key);
	g_queue_unlink(&timers->open, &timer->link);
	pool_give(timer, sizeof(*timer));
}

static void drop_all(struct timers *timers)
{
	while (timers->open.head)
		drop(timers, timers->open.head->data);
}

void timers_free(struct timers *timers)
{
	drop_all(timers);
	table_clear(&timers->by_key, NULL);
	table_clear(&timers->probes, free_probe);
	g_free(timers);
}

static void define_probe(struct timers *timers, const struct probe *defined)
{
	if (table_get(&timers->probes, defined->id))
		return;

	struct timer_probe *probe = g_new0(struct timer_probe, 1);

	probe->n_lines = defined->n_lines;
	for (unsigned i = 0; i < defined->n_lines; i++) {
		const struct probe_line *line = &defined->lines[i];

		probe->lines[i].role = line->role;
		probe->lines[i].name = g_strdup(line->name ?: defined->name);
		probe->lines[i].awaits_end = line->awaits_end;
		probe->lines[i].is_client = line->kind == REQUEST_CLIENT;
		probe->lines[i].restarts = line->splits_on_change;
	}
	for (unsigned i = 0; i < defined->n_fields; i++) {
		probe->keys[i].line = defined->fields[i].line;
		probe->keys[i].name = hash_text(0, defined->fields[i].name);
		probe->lines[defined->fields[i].line].has_key = true;
	}
	table_set(&timers->probes, defined->id, probe);
}

static struct latency_series *series_of(struct timers *timers, struct watched_process *process,
					const char *name)
{
	struct latency_series *series = table_get(&process->series, (uintptr_t)name);

	if (!series)
		table_set(&process->series, (uintptr_t)name,
			  series = latencies_find(timers->latencies, process->label, name));
	return series;
}

/* A request that is open under that key goes on. */
static void start(struct timers *timers, struct watched_process *process, struct timer wanted,
		  const char *name)
{
	if (table_get(&timers->by_key, wanted.key))
		return;
	if (timers->open.length == MAX_TIMERS) {
		++*timers->n_lost;
		return;
	}

	struct timer *timer = pool_take(sizeof(*timer));

	*timer = wanted;
	timer->link.data = timer;
	timer->pid = process->pid;
	timer->series = series_of(timers, process, name);
	table_set(&timers->by_key, timer->key, timer);
	g_queue_push_tail_link(&timers->open, &timer->link);
	process->timed_since = MIN(process->timed_since, timer->start);
}

static void note_slow(struct alarm *ended, const struct timer *timer, nanos_t now)
{
	ended->slow.start =
		ended->slow.count++ ? MIN(ended->slow.start, timer->start) : timer->start;
	ended->slow.end = now;
	ended->slow.worst = MAX(ended->slow.worst, now - timer->start);
	/* It is too late for this one, but more may follow. */
	if (!timer->was_looked_at)
		alarm_add_new(ended, "a request", timer->pid, now, true);
}

static void stop(struct timers *timers, uint64_t key, nanos_t now, bool counts)
{
	struct timer *timer = table_get(&timers->by_key, key);

	if (!timer)
		return;
	if (counts)
		latency_series_add(timer->series, now - timer->start);
	if (counts && now - timer->start >= timers->threshold)
		note_slow(&timers->ended, timer, now);
	drop(timers, timer);
}

/* By its frame and not its thread, since a fiber may return on another. */
static uint64_t call_key(const struct watched_thread *thread, uint64_t frame)
{
	return hash_mix(hash_mix(KEY_OF_CALL, thread->process->pid), frame);
}

static void apply_line(struct timers *timers, struct watched_thread *thread,
		       const struct event *event, const struct timer_probe *probe, unsigned index,
		       uint64_t key)
{
	const typeof(*probe->lines) *line = &probe->lines[index];

	if (line->role == ROLE_END || !line->is_client || line->restarts)
		stop(timers, key, event->time, line->role == ROLE_END && line->is_client);
	if (line->role == ROLE_ROOT && line->is_client)
		start(timers, thread->process,
		      (struct timer){ .key = key, .start = event->time, .is_keyed = line->has_key },
		      line->name);
}

static bool is_inside_a_call(const struct timers *timers, const struct watched_thread *thread,
			     uint64_t frame)
{
	return frame < thread->call_frame && table_get(&timers->by_key, thread->call_key);
}

static void add_line_hit(struct timers *timers, struct watched_thread *thread,
			 const struct event *event, const struct timer_probe *probe, unsigned index)
{
	const struct call_event *call = &event->call;
	const typeof(*probe->lines) *line = &probe->lines[index];

	for (const struct value *value = call->values;
	     call->n_values && value < call->values + call->n_values; value++)
		if (probe->keys[value->field].line == index)
			apply_line(timers, thread, event, probe, index,
				   hash_mix(hash_mix(probe->keys[value->field].name,
						     thread->process->pid),
					    value->number));
	if (line->has_key)
		return;
	if (line->role == ROLE_END || line->awaits_end) {
		apply_line(timers, thread, event, probe, index,
			   hash_mix(KEY_OF_THREAD, event->tid));
	} else if (!is_inside_a_call(timers, thread, call->frame)) {
		/* A call that left this frame unseen is over. */
		if (thread->call_key && call->frame > thread->call_frame)
			stop(timers, thread->call_key, event->time, false);
		thread->call_frame = call->frame;
		thread->call_key = call_key(thread, call->frame);
		apply_line(timers, thread, event, probe, index, thread->call_key);
	}
}

static void add_entry(struct timers *timers, struct watched_thread *thread,
		      const struct event *event)
{
	const struct timer_probe *probe = table_get(&timers->probes, event->call.probe);

	for (unsigned i = 0; probe && i < probe->n_lines; i++)
		if (event->call.lines & 1 << i)
			add_line_hit(timers, thread, event, probe, i);
}

static void add_exit(struct timers *timers, struct watched_thread *thread,
		     const struct event *event)
{
	const struct call_event *call = &event->call;

	if (event->type == EVENT_EXIT && call->exit != EXIT_TAIL_PENDING)
		stop(timers, call_key(thread, call->frame), event->time, true);
	if (event->type != EVENT_UNWIND)
		return;
	if (call->exit == EXIT_SWITCHED || call->exit == EXIT_RESUMED)
		thread->call_key = thread->call_frame = 0;
	else if (call->frame >= thread->call_frame)
		stop(timers, thread->call_key, event->time, true);
}

static void end_thread(struct timers *timers, const struct watched_thread *thread,
		       const struct event *event)
{
	stop(timers, thread->call_key, event->time, false);
	stop(timers, hash_mix(KEY_OF_THREAD, event->tid), event->time, false);
	for (GList *link = timers->open.head, *next; link && thread->process->n_threads == 1;
	     link = next) {
		next = link->next;
		if (((struct timer *)link->data)->pid == thread->process->pid)
			drop(timers, link->data);
	}
}

static bool shows_gap(struct timers *timers, const struct event *event)
{
	if (event->type != EVENT_TICK || event->tick.events_lost == timers->events_lost)
		return event->type == EVENT_LOSS || event->type == EVENT_PROBE_STATE;
	timers->events_lost = event->tick.events_lost;
	return true;
}

void timers_add_event(struct timers *timers, const struct event *event)
{
	struct watched_thread *thread = table_get(&timers->tasks->threads, event->tid);

	if (event->type == EVENT_PROBE_STATE && event->probe_state.probe == ALL_PROBES)
		timers->is_paused = !event->probe_state.active;
	if (event->type == EVENT_PROBE) {
		define_probe(timers, &event->probe);
	} else if (shows_gap(timers, event)) {
		/* Any end may be among the hits that were missed. */
		drop_all(timers);
		watched_untime(timers->tasks);
	} else if (thread && event->type == EVENT_ENTER && !timers->is_paused) {
		add_entry(timers, thread, event);
	} else if (thread && (event->type == EVENT_EXIT || event->type == EVENT_UNWIND)) {
		add_exit(timers, thread, event);
	} else if (thread && event->type == EVENT_THREAD_EXIT) {
		end_thread(timers, thread, event);
	}
}

static void read_timer(struct timers *timers, struct timer *timer, nanos_t now, bool is_looking,
		       struct alarm *alarm)
{
	bool is_overdue = now - timer->start >= timers->threshold;

	if (timer->is_keyed && now - timer->start >= TIMER_LOST_AFTER + timers->threshold) {
		++*timers->n_lost;
		drop(timers, timer);
		return;
	}
	if (!timer->was_looked_at && !is_looking)
		alarm_add_new(alarm, "a request", timer->pid, timer->start, is_overdue);
	timers->had_suspect |= !timer->was_looked_at;
	timer->was_looked_at |= is_looking;
	alarm->has_suspects = true;
	if (is_overdue) {
		alarm->overdue_since = MIN(alarm->overdue_since, timer->start);
		alarm->stuck++;
	}
}

void timers_read(struct timers *timers, nanos_t now, bool is_looking, struct alarm *alarm)
{
	if (now >= timers->patient_until) {
		timers->patience = MAX(timers->patience / 2, timers->threshold / 4);
		timers->patient_until = now + PATIENCE_LASTS;
	}
	alarm->slow = timers->ended.slow;
	if (timers->ended.has_new_suspect && !is_looking)
		alarm_add_new(alarm, "a request", timers->ended.new_pid, timers->ended.new_since,
			      true);
	timers->ended = (struct alarm){ 0 };
	timers->had_suspect &= is_looking;
	for (GList *link = timers->open.head, *next; link; link = next) {
		next = link->next;
		if (now - ((struct timer *)link->data)->start < timers->patience)
			break;
		read_timer(timers, link->data, now, is_looking, alarm);
	}
}

void timers_end_look(struct timers *timers, bool was_fruitless, nanos_t now)
{
	if (!was_fruitless || !timers->had_suspect)
		return;
	timers->patience = MIN(2 * timers->patience, timers->threshold);
	timers->patient_until = now + PATIENCE_LASTS;
}

void timers_rank(const struct timers *timers, GArray *pids)
{
	uint32_t *all = (uint32_t *)pids->data;
	guint n_ranked = 1, n_seen = 0;

	for (GList *link = timers->open.head; link && n_seen++ < MOST_RANKED; link = link->next) {
		uint32_t pid = ((struct timer *)link->data)->pid;

		for (guint i = n_ranked; i < pids->len; i++)
			if (all[i] == pid) {
				all[i] = all[n_ranked];
				all[n_ranked++] = pid;
				break;
			}
	}
}
