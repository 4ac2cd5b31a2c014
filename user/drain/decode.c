#include "drain/decode.h"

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
SAME(K_LOCK_NONE, LOCK_NONE);
SAME(K_LOCK_MUTEX, LOCK_MUTEX);
SAME(K_LOCK_RWLOCK, LOCK_RWLOCK);
SAME(K_LOCK_PI_FUTEX, LOCK_PI_FUTEX);
SAME(K_LOCK_FILE, LOCK_FILE);
SAME(K_LOCK_JOIN, LOCK_JOIN);
SAME(K_UNREAD_AFTER, UNREAD_AFTER);
SAME(K_UNACCEPTED, MESSAGE_UNACCEPTED);
SAME(K_POSITIONED, MESSAGE_POSITIONED);
SAME(K_EARLY, MESSAGE_EARLY);
SAME(K_DRAINED, MESSAGE_DRAINED);
SAME(K_SERVER, MESSAGE_SERVER);

static struct event event_at(const struct record *head, enum event_type type)
{
	return (struct event){ .time = head->time, .tid = head->tid, .type = type };
}

/* The wait in which we held a command is our own doing. */
static bool is_our_hold(const struct decoder *decoder, const struct member *member, nanos_t start)
{
	return member->tid == decoder->command && start < decoder->command_released;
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
	if (stacks_resolve(decoder->stacks, job)) {
		stream_hold_sample(decoder->stream, &event, job);
		return;
	}
	decoder->stream->own.stacks_lost++;
	stack_job_unref(job);
}

static void replace_job(struct stack_job **slot, const struct stack_record *record)
{
	g_clear_pointer(slot, stack_job_unref);
	*slot = stack_job_new(record);
}

/* Without sched_exit_tp, the two halves of a stack come from the two ends of the wait. */
static struct stack_job *whole_stack(struct member *member, const struct stack_record *record)
{
	if (!member->own_stack || member->own_stack->record->at != record->at)
		return stack_job_new(record);

	struct stack_record *user_half = member->own_stack->record;

	user_half->n_kernel_frames = record->n_kernel_frames;
	memcpy(user_half->kernel_frames, record->kernel_frames, sizeof(record->kernel_frames));
	return g_steal_pointer(&member->own_stack);
}

static void decode_stack(struct decoder *decoder, struct member *member,
			 const struct stack_record *record)
{
	if (is_our_hold(decoder, member, record->at))
		return;
	if (record->kind == STACK_WAKER)
		replace_job(&member->waker_stack, record);
	else if (record->kind == STACK_AHEAD)
		replace_job(&member->own_stack, record);
	else if (record->kind == STACK_WAIT)
		hold_sample(decoder, whole_stack(member, record), SAMPLE_WAIT,
			    member->last_wait_end);
	else
		hold_sample(decoder, stack_job_new(record),
			    record->kind == STACK_CPU ? SAMPLE_CPU : SAMPLE_WAIT,
			    record->head.time);
}

static void decode_wait(struct decoder *decoder, struct member *member,
			const struct wait_record *record)
{
	bool is_open = record->head.type == RECORD_OPEN_WAIT;
	struct event event = event_at(&record->head, is_open ? EVENT_OPEN_WAIT : EVENT_WAIT);
	struct wait_event *wait = &event.wait;

	if (is_our_hold(decoder, member, record->start))
		return;
	/* The census saw it just as it ended. */
	if (is_open && (nanos_t)record->start < member->last_wait_end)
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
	};
	/* Their definitions may have found the ring full. */
	if (wait->cpu_holder && !thread_table_find(decoder->threads, wait->cpu_holder))
		wait->cpu_holder = 0;
	if (wait->lock_holder && !thread_table_find(decoder->threads, wait->lock_holder))
		wait->lock_holder = 0;
	if ((wait->wake == WAKE_TASK || wait->wake == WAKE_KERNEL_THREAD) &&
	    !thread_table_find(decoder->threads, wait->waker))
		wait->woken = wait->waker = wait->wake = WAKE_NONE;
	stream_hold(decoder->stream, &event);
	if (is_open)
		return;
	member->last_wait_end = event.time;
	if (member->waker_stack && member->waker_stack->record->at == record->start)
		hold_sample(decoder, g_steal_pointer(&member->waker_stack), SAMPLE_WAKER,
			    event.time);
}

static void decode_message(struct decoder *decoder, const struct message_record *record)
{
	struct event event =
		event_at(&record->head, record->head.type == RECORD_SEND     ? EVENT_SEND
					: record->head.type == RECORD_UNREAD ? EVENT_UNREAD
									     : EVENT_RECEIVE);

	event.message = (struct message_event){ record->outgoing,
						record->incoming,
						record->position,
						record->length,
						record->object,
						record->flags,
						MIN(record->arrived, record->head.time) };
	stream_hold(decoder->stream, &event);
}

/* Values that were gathered before a gap may be those of a call that was lost in it. */
static void check_drops(struct decoder *decoder, struct member *member, const struct record *record)
{
	if (member->drops == record->drops)
		return;
	member->drops = record->drops;
	g_clear_pointer(&member->values, gathered_free);
	stream_hold(decoder->stream, &(struct event){ .time = decoder->last_time,
						      .tid = member->tid,
						      .type = EVENT_LOSS });
}

static void decode_for(struct decoder *decoder, struct member *member, const struct record *record)
{
	const void *whole = record;

	switch (record->type) {
	case RECORD_WAIT:
	case RECORD_OPEN_WAIT:
		return decode_wait(decoder, member, whole);
	case RECORD_ENTER:
	case RECORD_EXIT:
	case RECORD_VALUES:
		return decode_call(decoder, member, whole);
	case RECORD_TEXT:
		return decode_text(member, whole);
	case RECORD_SEND:
	case RECORD_RECEIVE:
	case RECORD_UNREAD:
		return decode_message(decoder, whole);
	case RECORD_STACK:
		return decode_stack(decoder, member, whole);
	case RECORD_THREAD_EXIT:
		return thread_table_exit(decoder->threads, member, record->time);
	case RECORD_REMAPPED:
		return probe_manager_send(
			decoder->manager,
			(struct probe_task){ TASK_REMAPPED, member->pid,
					     .is_traced = member->standing == K_TRACED });
	default:
		return;
	}
}

void decode(const struct record *record, void *context)
{
	struct decoder *decoder = context;
	bool is_definition = record->type == RECORD_THREAD || record->type == RECORD_EXEC;

	if (record->time)
		decoder->last_time = record->time;
	if (record->type == RECORD_OBJECT)
		return decode_object(decoder, (const void *)record);
	if (is_definition)
		thread_table_define(decoder->threads, (const void *)record);

	struct member *member = thread_table_find(decoder->threads, record->tid);

	if (!is_watched(member)) {
		/* Its definition was dropped, and the next census will send it again. */
		decoder->stream->own.events_lost += !is_definition;
		return;
	}
	if (!is_definition || ((const struct thread_record *)record)->standing != K_NAMED)
		check_drops(decoder, member, record);
	decode_for(decoder, member, record);
}
