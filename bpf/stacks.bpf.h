/* Stacks of long waits and long runs. User stacks are copied raw, and unwound in user space. */
#pragma once

#include "bpf/turns.bpf.h"

#define LONG_ENOUGH (5 * MILLISECOND)
/* While the probes are out, only what may turn out to be a stall gets a stack. */
#define LONG_WHILE_PAUSED (100 * MILLISECOND)
/* On average, over all threads. Copying and unwinding one takes up to 0.1 ms. */
#define STACK_INTERVAL (5 * MILLISECOND)
#define MAX_STACK_CREDIT (500 * STACK_INTERVAL)
#define CREDIT_PER_WAIT 40                        /* times its length */
#define IDLE_STACK_INTERVAL (1000 * MILLISECOND)  /* for each thread */
#define ROUTINE_STACK_INTERVAL (20 * MILLISECOND) /* over all threads */

/* Whether a thread that is outside every probed call can be taken to have no request. */
const volatile bool requests_are_calls;
/* Cleared while all probes are out. */
bool probing;
/* Each stack moves this on by STACK_INTERVAL. */
__u64 stacks_paid_until;
__u64 routine_paid_until;

/* `credit` is how far it may run ahead of the rate. */
static __noinline bool pay_for_stack(__u64 credit, __u64 now)
{
	/* Events matter more: leave them most of the ring. */
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <=
		       bpf_ringbuf_query(&ring, BPF_RB_RING_SIZE) / 4 &&
	       pay(&stacks_paid_until, STACK_INTERVAL, credit, now);
}

/* Under pressure, the many short waits lose their stacks and the rare long stall keeps its own. */
static __always_inline bool afford_stack(__u64 duration, __u64 now)
{
	__u64 credit = duration * CREDIT_PER_WAIT;

	if (!probing && duration < LONG_WHILE_PAUSED)
		return false;
	if (pay_for_stack(credit < MAX_STACK_CREDIT ? credit : MAX_STACK_CREDIT, now))
		return true;
	__sync_fetch_and_add(&counters.stacks_lost, 1);
	return false;
}

/*
 * For a long wait that a task is ending. Outside any call that is nearly always a worker being
 * given work, thousands of times a second, and a path would go on to the waker in any case.
 */
static __always_inline bool skip_as_idle(struct thread_state *thread, struct task_struct *task,
					 __u64 now)
{
	if (!requests_are_calls || thread->stack_pointer < thread->outer_frame ||
	    task->__state & TASK_UNINTERRUPTIBLE)
		return false;
	if (now - thread->idle_stack_at < IDLE_STACK_INTERVAL)
		return true;
	thread->idle_stack_at = now;
	return false;
}

/*
 * For a long wait that has ended. A daemon at rest has hundreds of threads that wake at a timeout
 * and go back to the same place, and would use up the stacks that a request needs.
 */
static __always_inline bool skip_as_routine(struct thread_state *thread, __u64 now)
{
	__u64 before = thread->timed_out_in;

	thread->timed_out_in = thread->wake == K_WAKE_TIMER ? thread->stack_pointer : 0;
	if (!requests_are_calls || !before || before != thread->timed_out_in ||
	    thread->stack_pointer < thread->outer_frame)
		return false;
	return !pay(&routine_paid_until, ROUTINE_STACK_INTERVAL, MAX_STACK_CREDIT, now);
}

/* The stack of `task`, which explains something that happened to `thread`. */
static __always_inline struct stack_record *begin_stack(const struct thread_state *thread,
							struct task_struct *task, __u64 n_pages)
{
	struct stack_record *record =
		bpf_ringbuf_reserve(&ring, sizeof(*record) + n_pages * K_PAGE_SIZE, 0);
	struct pt_regs *registers = user_registers(task);

	if (!record) {
		__sync_fetch_and_add(&counters.stacks_lost, 1);
		return NULL;
	}
	fill_head(&record->head, thread, RECORD_STACK, bpf_ktime_get_ns());
	record->pid = id_of(task->group_leader);
	record->slot = thread->slot;
	record->ip = registers->ip;
	record->sp = registers->sp;
	record->bp = registers->bp;
	record->n_kernel_frames = record->n_pages = 0;
	return record;
}

static __always_inline void finish_stack(struct stack_record *record, enum stack_kind kind,
					 __u64 at, long kernel_bytes)
{
	record->kind = kind;
	record->at = at;
	if (kernel_bytes > 0)
		record->n_kernel_frames = (__u64)kernel_bytes / sizeof(__u64);
	submit(record);
}

static __noinline void emit_current_stack(void *ctx, const struct thread_state *thread,
					  enum stack_kind kind, __u64 at)
{
	struct stack_record *record =
		begin_stack(thread, bpf_get_current_task_btf(), K_STACK_PAGES);
	long kernel_bytes = 0;

	if (!record)
		return;

	const char *first_page = (void *)(record->sp & -K_PAGE_SIZE);

	for (int i = 0; i < K_STACK_PAGES && !user_reads_can_deadlock; i++) {
		if (bpf_probe_read_user(record->pages[i], K_PAGE_SIZE,
					first_page + i * K_PAGE_SIZE))
			break;
		record->n_pages++;
	}
	if (kind != STACK_AHEAD)
		kernel_bytes =
			bpf_get_stack(ctx, record->kernel_frames, sizeof(record->kernel_frames), 0);
	finish_stack(record, kind, at, kernel_bytes);
}

/* Of a task that is not running, whose memory is out of reach. */
static __always_inline void emit_kernel_stack(const struct thread_state *thread,
					      struct task_struct *task, enum stack_kind kind,
					      __u64 at)
{
	struct stack_record *record = begin_stack(thread, task, 0);

	if (record)
		finish_stack(record, kind, at,
			     bpf_get_task_stack(task, record->kernel_frames,
						sizeof(record->kernel_frames), 0));
}

SEC("perf_event")
int on_cpu_clock(void *ctx)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_thread(current);

	__u64 now = bpf_ktime_get_ns();

	note_turn(current, thread, now);
	if (!thread)
		return 0;
	check_mappings(thread, current, now);
	/* A fork of 10 ms meets one tick, and that may be at its very start. */
	if ((now - thread->busy_since >= LONG_ENOUGH ||
	     (probing && traits_of(user_registers(current)->orig_ax) & WALKS_PAGES)) &&
	    afford_stack(now - thread->busy_since + (probing ? LONG_ENOUGH : 0), now))
		emit_current_stack(ctx, thread, STACK_CPU, now);
	return 0;
}
