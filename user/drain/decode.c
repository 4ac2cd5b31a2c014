#include "drain/decode.h"

#include "base/clock.h"

/* What the hooks behind one record take in a daemon, whose caches are cold: see
 * docs/performance.md. */
#define RECORD_COST (2 * MICROSECOND)

#define SAME(ours, theirs) G_STATIC_ASSERT((int)(ours) == (int)(theirs))
SAME(K_OBJECT_IDS, MAX_OBJECTS - 1);
SAME(K_NAMED, THREAD_NAMED);
SAME(K_FOLLOWED, THREAD_FOLLOWED);
SAME(K_TRACED, THREAD_TRACED);
SAME(K_RUNNABLE, WAIT_RUNNABLE);
SAME(K_BLOCKED, WAIT_BLOCKED);
SAME(K_STOPPED, WAIT_STOPPED);
SAME(K_NEW, WAIT_NEW);
SAME(K_UNSEEN, WAIT_UNSEEN);
SAME(K_WAKE_NONE, WAKE_NONE);
SAME(K_WAKE_TASK, WAKE_TASK);
SAME(K_WAKE_KERNEL_THREAD, WAKE_KERNEL_THREAD);
SAME(K_WAKE_TIMER, WAKE_TIMER);
SAME(K_WAKE_BLOCK, WAKE_BLOCK);
SAME(K_WAKE_NETWORK, WAKE_NETWORK);
SAME(K_WAKE_INTERRUPT, WAKE_INTERRUPT);
SAME(K_IOWAIT, WAIT_IOWAIT);
SAME(K_THROTTLED, WAIT_THROTTLED);
SAME(K_FAULT, WAIT_FAULT);
SAME(K_START_UNSEEN, WAIT_START_UNSEEN);
SAME(K_END_UNSEEN, WAIT_END_UNSEEN);
SAME(K_SIGNALLED, WAIT_SIGNALLED);
SAME(K_AFTER_IO, WAIT_AFTER_IO);
SAME(K_DISK_USERS, MAX_DISK_USERS);
SAME(K_LOCK_NONE, LOCK_NONE);
SAME(K_LOCK_MUTEX, LOCK_MUTEX);
SAME(K_LOCK_RWLOCK, LOCK_RWLOCK);
SAME(K_LOCK_PI_FUTEX, LOCK_PI_FUTEX);
SAME(K_LOCK_FILE, LOCK_FILE);
SAME(K_LOCK_JOIN, LOCK_JOIN);
SAME(K_UNREAD_AFTER, UNREAD_AFTER);
SAME(K_UNACCEPTED, MESSAGE_UNACCEPTED);
SAME(K_FULL, MESSAGE_FULL);
SAME(K_DEDUCED, MESSAGE_DEDUCED);
SAME(K_POSITIONED, MESSAGE_POSITIONED);
SAME(K_EARLY, MESSAGE_EARLY);
SAME(K_DRAINED, MESSAGE_DRAINED);
SAME(K_SERVER, MESSAGE_SERVER);

static struct event event_at(const struct record *head, enum event_type type)
{
	return (struct event){ .time = head->time, .tid = head->tid, .type = type };
}

/* The wait in which we held a command is our own doing. */
static bool is_our_hold(const struct decoder *decoder, const struct thread_entry *thread,
			nanos_t start)
{
	return thread->tid == decoder->command && start < decoder->command_released;
}

/* Takes the job. `time` is the event's, and the moment that it explains is the record's. */
static void hold_sample(struct decoder *decoder, struct stack_job *job, enum sample_kind kind,
			nanos_t time)
{
	struct event event = event_at(&job->record->head, EVENT_SAMPLE);

	event.time = time;
	event.sample.kind = kind;
	/* A wait's first instant is also the last of what came before it. */
	event.sample.at = job->record->at + (kind != SAMPLE_CPU);
	if (workers_submit(decoder->stacks, &job->job)) {
		stream_hold_sample(&decoder->stream, &event, job);
		return;
	}
	decoder->stream.own.stacks_lost++;
	job_unref(job);
}

static void replace_job(struct decoder *decoder, struct stack_job **slot,
			const struct stack_record *record)
{
	g_clear_pointer(slot, job_unref);
	*slot = stack_job_new(record, &decoder->with.kernel);
}

/* Without sched_exit_tp, the two halves of a stack come from the two ends of the wait. */
static struct stack_job *whole_stack(struct decoder *decoder, struct thread_entry *thread,
				     const struct stack_record *record)
{
	if (!thread->own_stack || thread->own_stack->record->at != record->at)
		return stack_job_new(record, &decoder->with.kernel);

	struct stack_record *user_half = thread->own_stack->record;

	user_half->n_kernel_frames = record->n_kernel_frames;
	memcpy(user_half->kernel_frames, record->kernel_frames, sizeof(record->kernel_frames));
	return g_steal_pointer(&thread->own_stack);
}

static void decode_stack(struct decoder *decoder, struct thread_entry *thread,
			 const struct stack_record *record)
{
	if (is_our_hold(decoder, thread, record->at))
		return;
	switch ((enum stack_kind)record->kind) {
	case STACK_WAKER:
		return replace_job(decoder, &thread->waker_stack, record);
	case STACK_AHEAD:
		return replace_job(decoder, &thread->own_stack, record);
	case STACK_WAIT:
		return hold_sample(decoder, whole_stack(decoder, thread, record), SAMPLE_WAIT,
				   thread->last_wait_end);
	case STACK_CPU:
	case STACK_OPEN:
		return hold_sample(decoder, stack_job_new(record, &decoder->with.kernel),
				   record->kind == STACK_CPU ? SAMPLE_CPU : SAMPLE_WAIT,
				   record->head.time);
	}
}

static void decode_wait(struct decoder *decoder, struct thread_entry *thread,
			const struct wait_record *record)
{
	bool is_open = record->head.type == RECORD_OPEN_WAIT;
	struct event event = event_at(&record->head, is_open ? EVENT_OPEN_WAIT : EVENT_WAIT);
	struct wait_event *wait = &event.wait;

	if (is_our_hold(decoder, thread, record->start))
		return;
	/* The scan saw it just as it ended. */
	if (is_open && (nanos_t)record->start < thread->last_wait_end)
		return;
	*wait = (struct wait_event){
		.start = MIN(record->start, record->head.time),
		.woken = MIN(record->woken, record->head.time),
		.futex = record->futex,
		.stack_pointer = record->stack_pointer,
		.object = record->object,
		.waker = record->waker,
		.cpu_holder = record->cpu_holder,
		.syscall = record->syscall,
		.state = record->state,
		.wake = record->wake,
		.flags = record->flags,
		.lock = record->lock,
		.lock_holder = record->lock_holder,
		.reason = record->reason,
		.cpu_share = record->cpu_share,
		.cgroup = record->cgroup,
	};
	/* Their definitions may have found the ring full. */
	if (wait->cpu_holder && !thread_table_find(&decoder->threads, wait->cpu_holder))
		wait->cpu_holder = 0;
	if (wait->lock_holder && !thread_table_find(&decoder->threads, wait->lock_holder))
		wait->lock_holder = 0;
	if ((wait->wake == WAKE_TASK || wait->wake == WAKE_KERNEL_THREAD) &&
	    !thread_table_find(&decoder->threads, wait->waker))
		wait->woken = wait->waker = wait->wake = WAKE_NONE;
	stream_hold(&decoder->stream, &event);
	if (is_open && wait->flags & WAIT_START_UNSEEN)
		decode_inspect_at_attach(decoder, thread, event.time);
	if (is_open)
		return;
	thread->last_wait_end = event.time;
	if (thread->waker_stack && thread->waker_stack->record->at == record->start)
		hold_sample(decoder, g_steal_pointer(&thread->waker_stack), SAMPLE_WAKER,
			    event.time);
}

static void decode_message(struct decoder *decoder, const struct message_record *record,
			   enum event_type type)
{
	struct event event = event_at(&record->head, type);

	event.message = (struct message_event){
		.outgoing = record->outgoing,
		.incoming = record->incoming,
		.position = record->position,
		.length = record->length,
		.object = record->object,
		.flags = record->flags,
		.arrived = MIN(record->arrived, record->head.time),
	};
	stream_hold(&decoder->stream, &event);
}

static void decode_connection(struct decoder *decoder, const struct connection_record *record)
{
	struct event event = event_at(&record->head, EVENT_CONNECTION);
	nanos_t end = MIN(record->end, record->head.time);

	event.connection = (struct connection_event){
		.length = CLAMP(end - (nanos_t)record->start, 0, MAX_AMOUNT),
		.age = MIN(event.time - end, MAX_AMOUNT),
		.outgoing = record->outgoing,
		.object = record->object,
		.reason = record->reason,
	};
	stream_hold(&decoder->stream, &event);
}

/* If the workers are too busy, the next scan asks again. */
static void copy_lock(struct decoder *decoder, const struct thread_entry *thread,
		      const struct lock_record *record)
{
	struct job *job = lock_job_new(record, thread->pid, &decoder->with.kernel);

	workers_submit(decoder->lookups, job);
	job_unref(job);
}

static void note_change(struct probe_task task, void *context)
{
	struct decoder *decoder = context;

	if (task.kind == TASK_FORKED)
		unwinder_inherit(decoder->with.unwinder, task.parent, task.pid);
	workers_note_remapped(decoder->stacks, task.pid);
	decoder->with.send_task(task, decoder->with.context);
}

/* Values that came before a gap may be those of a call that was lost in it. */
static void check_drops(struct decoder *decoder, struct thread_entry *thread,
			const struct record *record)
{
	if (thread->drops == record->drops)
		return;
	thread->drops = record->drops;
	g_clear_pointer(&thread->values, value_list_free);
	stream_hold(&decoder->stream, &(struct event){ .time = decoder->last_time,
						       .tid = thread->tid,
						       .type = EVENT_LOSS });
}

static void decode_for(struct decoder *decoder, struct thread_entry *thread,
		       const struct record *record)
{
	const void *whole = record;

	switch ((enum record_type)record->type) {
	case RECORD_WAIT:
	case RECORD_OPEN_WAIT:
		return decode_wait(decoder, thread, whole);
	case RECORD_ENTER:
	case RECORD_EXIT:
	case RECORD_VALUES:
		return decode_call(decoder, thread, whole);
	case RECORD_TEXT:
		return decode_text(thread, whole);
	case RECORD_SEND:
		return decode_message(decoder, whole, EVENT_SEND);
	case RECORD_RECEIVE:
		return decode_message(decoder, whole, EVENT_RECEIVE);
	case RECORD_UNREAD:
		return decode_message(decoder, whole, EVENT_UNREAD);
	case RECORD_CONNECTION:
		return decode_connection(decoder, whole);
	case RECORD_STACK:
		return decode_stack(decoder, thread, whole);
	case RECORD_LOCK:
		return copy_lock(decoder, thread, whole);
	case RECORD_THREAD_EXIT:
		return thread_table_exit(&decoder->threads, thread, record->time);
	case RECORD_REMAPPED:
		return note_change((struct probe_task){ TASK_REMAPPED, thread->pid,
							.is_traced = thread->tracking == K_TRACED },
				   decoder);
	case RECORD_THREAD:
	case RECORD_EXEC:
	case RECORD_OBJECT:
	case RECORD_DISK:
	case RECORD_DROPS:
		return; /* decoder_take() has done all that they need */
	}
}

/* The exit of a thread that we never knew, or whose id has gone to another since. */
static bool is_stale_exit(const struct record *record, const struct thread_entry *thread)
{
	return record->type == RECORD_THREAD_EXIT &&
	       (!thread_is_watched(thread) ||
		((const struct exit_record *)record)->slot != thread->slot);
}

void decoder_take(const struct record *record, void *context)
{
	struct decoder *decoder = context;
	bool is_definition = record->type == RECORD_THREAD || record->type == RECORD_EXEC;

	if (record->time)
		decoder->last_time = record->time;
	if (record->type == RECORD_OBJECT)
		return decode_object(decoder, (const void *)record);
	if (record->type == RECORD_DISK)
		return decode_disk(decoder, (const void *)record);
	if (is_definition)
		thread_table_define(&decoder->threads, (const void *)record);
	if (is_definition && ((const struct thread_record *)record)->tracking == K_NAMED)
		return;

	struct thread_entry *thread = thread_table_find(&decoder->threads, record->tid);

	if (is_stale_exit(record, thread))
		return;
	if (!thread_is_watched(thread)) {
		/* Its definition was dropped, and the next scan will send it again. */
		decoder->stream.own.events_lost++;
		return;
	}
	decoder->stream.own.other_cost += RECORD_COST;
	check_drops(decoder, thread, record);
	decode_for(decoder, thread, record);
}

static void review_workers(struct decoder *decoder)
{
	nanos_t now = clock_now();

	workers_review(decoder->stacks, now);
	workers_review(decoder->lookups, now);
}

void decoder_advance(struct decoder *decoder, nanos_t horizon)
{
	review_workers(decoder);
	decode_due_inspections(decoder, horizon);
	stream_advance(&decoder->stream, horizon);
}

static void tell_limits(const struct decoder *decoder, bool with_counts)
{
	const struct bpf_counters *counters = decoder->with.counters;
	const struct {
		uint64_t count;
		int limit;
		const char *before, *after;
	} limits[] = {
		{ counters->threads_refused, decoder->with.max_threads ?: K_MAX_THREADS,
		  "the targets have", "threads; the rest are not traced" },
		{ counters->follows_refused, K_MAX_FOLLOWED, "the targets depend on",
		  "other threads; the rest are named, but their waits are not seen" },
		{ counters->sockets_over_limit, K_MAX_SOCKETS, "the targets have",
		  "sockets; for some, it is not known when their bytes arrived" },
		{ counters->fds_put_off, K_FDS_PER_SCAN, "the targets have room for",
		  "descriptors; they are searched in turns, so unread bytes are found later" },
		{ counters->unread_unreported, K_MAX_UNREAD_REPORTS, "bytes lie unread in",
		  "sockets; the rest are not reported" },
		{ counters->locks_put_off, K_LOCK_COPIES_PER_SCAN, "a lock must be read for",
		  "threads; some holders are named later, or not at all" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
		g_autofree char *count =
			with_counts && limits[i].count > 1
				? g_strdup_printf(" (%" G_GUINT64_FORMAT " times)", limits[i].count)
				: NULL;

		if (limits[i].count)
			notice_once(decoder->with.notices, "%s over %d %s%s", limits[i].before,
				    limits[i].limit, limits[i].after, count ?: "");
	}
}

void decoder_sweep(struct decoder *decoder, nanos_t now)
{
	thread_table_sweep(&decoder->threads, now);
	tell_limits(decoder, false);
}

void decoder_end(struct decoder *decoder, nanos_t end)
{
	for (; !stream_end(&decoder->stream, end); review_workers(decoder))
		g_usleep(MILLISECOND / MICROSECOND);
	tell_limits(decoder, true);
}

void decoder_init(struct decoder *decoder, const struct decoder_options *options)
{
	*decoder = (struct decoder){
		.with = *options,
		.stacks = workers_new("waitspan-stacks", options->unwinder, options->notices),
		.lookups = workers_new("waitspan-lookup", NULL, options->notices),
	};
	stream_init(&decoder->stream, options->counters);
	decoder->stream.profiles = options->profiles;
	decoder->threads = (struct thread_table){ .stream = &decoder->stream,
						  .lookups = decoder->lookups,
						  .notices = options->notices,
						  .on_change = note_change,
						  .context = decoder };
}

bool decoder_clear(struct decoder *decoder)
{
	if (!decoder->stacks)
		return true;
	g_queue_clear_full(&decoder->inspections, job_unref);
	g_queue_clear_full(&decoder->inspected, job_unref);
	thread_table_clear(&decoder->threads);
	stream_clear(&decoder->stream);

	bool has_stacks_ended = workers_free(decoder->stacks);

	return workers_free(decoder->lookups) && has_stacks_ended;
}
