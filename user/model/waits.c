#include "model/waits.h"

#include <inttypes.h>
#include <string.h>

#include "event/syscalls.h"
#include "model/request.h"

/* Between waking for a message and taking it, a thread may have been in this many other waits. */
#define MAX_WAITS_TO_MESSAGE 8

static bool is_on(const struct wait *wait, enum object_kind one, enum object_kind other)
{
	return wait->object && (wait->object->kind == one || wait->object->kind == other);
}

/* What the wait itself shows, for when its waker says nothing about the cause. */
static enum activity by_subject(const struct wait *wait, const struct wait_event *event)
{
	enum syscall_class class = syscall_class(wait->syscall);

	if (event->flags & WAIT_FAULT || class == CLASS_MEMORY)
		return ACTIVITY_MEMORY;
	if (class == CLASS_LOCK)
		return ACTIVITY_PEER;
	/* A file with no device may be the kernel's own, as in /proc, or a server's. */
	if (class == CLASS_SYNC || class == CLASS_REAP ||
	    (is_on(wait, OBJECT_FILE, OBJECT_DEVICE) && wait->object->device))
		return ACTIVITY_DISK;
	if (is_on(wait, OBJECT_TCP, OBJECT_UDP))
		return ACTIVITY_NETWORK;
	return ACTIVITY_UNKNOWN;
}

static enum activity by_kernel_thread(const struct timeline *timeline, const struct wait *wait,
				      const struct wait_event *event)
{
	enum activity subject = by_subject(wait, event);
	const struct timeline *waker = timeline_other(timeline, event->waker, event->woken);

	/* A wait for the file system's journal is not flagged as an I/O wait. */
	if (subject == ACTIVITY_UNKNOWN && waker && g_str_has_prefix(waker->name, "jbd2/"))
		return ACTIVITY_DISK;
	return subject;
}

/* By the peer's address, or by the socket's own if it has no peer. */
static bool is_on_loopback(const struct wait *wait)
{
	if (!is_on(wait, OBJECT_TCP, OBJECT_UDP))
		return false;
	const char *address = wait->object->name;

	return g_str_has_prefix(address, "127.") || g_str_has_prefix(address, "::ffff:127.") ||
	       !strcmp(address, "::1");
}

/*
 * io_uring flags a wait for any completion, a socket's or a timer's too. Its workers, which seem to
 * be in the same system call but have no user stack, are flagged only when it is true.
 */
static bool is_io_wait(const struct wait_event *event)
{
	return event->flags & WAIT_IOWAIT &&
	       !(syscall_class(event->syscall) == CLASS_RING && event->stack_pointer);
}

static enum activity blocked_activity(const struct timeline *timeline, const struct wait *wait,
				      const struct wait_event *event)
{
	if (event->state == WAIT_STOPPED)
		return ACTIVITY_STOPPED;
	bool missed_wake_up = event->wake == WAKE_NONE && !(wait->marks & MARK_OPEN);

	/* With neither a wake-up nor a switch-in, the thread may have been running for long. */
	if (event->state == WAIT_UNSEEN || (missed_wake_up && event->flags & WAIT_END_UNSEEN))
		return ACTIVITY_UNKNOWN;
	/* Any task may happen to complete an I/O, and a timer may end an I/O throttle. */
	if (is_io_wait(event))
		return event->flags & WAIT_FAULT ? ACTIVITY_MEMORY : ACTIVITY_DISK;
	if (missed_wake_up)
		return ACTIVITY_UNKNOWN;
	/* The network is not what keeps a process on this host from answering. */
	if (event->wake == WAKE_NONE && is_on_loopback(wait))
		return ACTIVITY_PEER;
	switch ((enum wake_source)event->wake) {
	case WAKE_TASK:
		return ACTIVITY_PEER;
	case WAKE_KERNEL_THREAD:
		return by_kernel_thread(timeline, wait, event);
	case WAKE_TIMER:
		/* No program asks to sleep in a page fault: reclaim or a limit holds it up. */
		return event->flags & WAIT_FAULT ? ACTIVITY_MEMORY : ACTIVITY_SLEEP;
	case WAKE_BLOCK:
		return event->flags & WAIT_FAULT ? ACTIVITY_MEMORY : ACTIVITY_DISK;
	case WAKE_NETWORK:
		return ACTIVITY_NETWORK;
	case WAKE_NONE:
	case WAKE_INTERRUPT:
		break;
	}
	return syscall_class(wait->syscall) == CLASS_SLEEP ? ACTIVITY_SLEEP
							   : by_subject(wait, event);
}

struct wait wait_from_event(const struct timeline *timeline, const struct event *event)
{
	const struct wait_event *seen = &event->wait;
	bool open = event->type == EVENT_OPEN_WAIT;
	struct wait wait = {
		.start = seen->start,
		.woken = seen->wake != WAKE_NONE ? seen->woken : event->time,
		.end = open ? NEVER : event->time,
		.futex = seen->futex,
		.object = source_lookup(timeline->process->source->objects, seen->object),
		.cpu_holder = seen->cpu_holder,
		.lock_holder = seen->lock_holder,
		.lock = seen->lock,
		.cpu_share = seen->cpu_share,
		.syscall = seen->syscall,
		.runnable = seen->flags & WAIT_THROTTLED ? ACTIVITY_THROTTLED : ACTIVITY_RUNQUEUE,
		.marks = open ? MARK_OPEN : 0,
	};
	enum syscall_class class = syscall_class(wait.syscall);

	if (open && seen->wake == WAKE_NONE)
		wait.woken = NEVER;
	if (seen->state == WAIT_RUNNABLE || seen->state == WAIT_NEW)
		wait.woken = wait.start;
	if (seen->flags & WAIT_END_UNSEEN)
		wait.runnable = ACTIVITY_UNKNOWN;
	wait.blocked = blocked_activity(timeline, &wait, seen);
	if (wait.blocked == ACTIVITY_PEER && seen->wake == WAKE_TASK) {
		wait.waker = seen->waker;
		wait.marks |= MARK_BY_TASK;
	}
	if (class == CLASS_POLL || class == CLASS_REAP || wait.blocked == ACTIVITY_SLEEP)
		wait.marks |= MARK_IDLE;
	if (seen->lock != LOCK_NONE && seen->lock != LOCK_JOIN)
		wait.marks |= MARK_LOCK;
	if (seen->flags & WAIT_AFTER_IO)
		wait.marks |= MARK_AFTER_IO;
	if (seen->flags & WAIT_SIGNALLED)
		wait.marks |= MARK_SIGNALLED;
	return wait;
}

void wait_keep_holder(struct wait *wait, const struct wait *listed)
{
	if (wait->lock_holder || !listed->lock_holder || listed->start != wait->start)
		return;
	wait->lock = listed->lock;
	wait->marks |= listed->marks & MARK_LOCK;
	/* After a timeout, the kernel side has just looked, and found that it has changed hands. */
	if (wait->blocked != ACTIVITY_SLEEP)
		wait->lock_holder = listed->lock_holder;
}

void wait_note_message(const struct call *call)
{
	struct timeline *timeline = call->timeline;
	nanos_t started = call->request->outermost->root.start;

	for (uint32_t i = timeline->waits.len;
	     i-- && timeline->waits.len - i <= MAX_WAITS_TO_MESSAGE;) {
		struct wait *wait = timeline_wait(timeline, i);

		if (wait->woken < call->handoff.time)
			return;
		if (wait->woken == wait->start || !wait_is_for_message(wait))
			continue;
		if (wait->blocked == ACTIVITY_NETWORK ||
		    (wait->marks & MARK_BY_TASK &&
		     wait->waker == call->handoff.from->timeline->tid))
			wait->oldest_served = MIN(wait->oldest_served ?: NEVER, started);
		return;
	}
}

bool wait_is_for_message(const struct wait *wait)
{
	return is_on(wait, OBJECT_TCP, OBJECT_UNIX) || syscall_class(wait->syscall) == CLASS_POLL;
}

static char *wait_object_text(const struct wait *wait)
{
	if (wait->object)
		return g_strdup(wait->object->text);
	return wait->futex ? g_strdup_printf("futex 0x%" PRIx64, wait->futex) : NULL;
}

char *wait_text(const struct wait *wait)
{
	const char *call = syscall_name(wait->syscall);

	if (call && wait->object)
		return g_strdup_printf("%s %s", call, wait->object->text);
	return wait_object_text(wait) ?: g_strdup(call);
}
