/* The ring, and what is counted when it is full. */
#pragma once

#include "bpf/events.h"
#include "bpf/kernel.bpf.h"

#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

/* A rate of one in each `interval`, which `*paid_until` may run ahead of by `credit`. */
static __always_inline bool pay(__u64 *paid_until, __u64 interval, __u64 credit, __u64 now)
{
	__u64 paid = *paid_until > now ? *paid_until : now;

	if (paid - now > credit)
		return false;
	*paid_until = paid + interval;
	return true;
}

#define DEFINE_MAP(name, map_type, key_type, value_type, entries) \
	struct {                                                  \
		__uint(type, map_type);                           \
		__uint(max_entries, entries);                     \
		__type(key, key_type);                            \
		__type(value, value_type);                        \
	} name SEC(".maps")

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct bpf_counters counters;
/* User space sets this before each look at the ring. */
bool may_wake_reader;

static __always_inline void count_drop(struct thread_state *thread)
{
	__sync_fetch_and_add(&counters.events_lost, 1);
	__sync_fetch_and_add(&thread->drops, 1);
}

static __always_inline void fill_head(struct record *head, const struct thread_state *thread,
				      enum record_type type, __u64 now)
{
	head->time = now;
	head->tid = thread->tid;
	head->drops = thread->drops;
	head->type = type;
}

/* A record with its head filled in; NULL, and a counted drop, if there is no room. */
static __always_inline void *reserve(struct thread_state *thread, enum record_type type, __u64 size,
				     __u64 now)
{
	struct record *head = bpf_ringbuf_reserve(&ring, size, 0);

	if (head)
		fill_head(head, thread, type, now);
	else
		count_drop(thread);
	return head;
}

/* User space polls: waking it would cost the target more than the record does. */
static __always_inline void submit(void *record)
{
	bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

/* The flag for a record on which probes wait: a new process, or new code. */
static __always_inline __u64 urgently(void)
{
	if (!may_wake_reader)
		return BPF_RB_NO_WAKEUP;
	may_wake_reader = false;
	return BPF_RB_FORCE_WAKEUP;
}

static __always_inline bool emit_head(struct thread_state *thread, enum record_type type, __u64 now)
{
	struct record head = {};

	fill_head(&head, thread, type, now);
	return !bpf_ringbuf_output(&ring, &head, sizeof(head),
				   type == RECORD_REMAPPED ? urgently() : BPF_RB_NO_WAKEUP);
}

/* The same as in base/base.h. */
static __always_inline __u64 hash_mix(__u64 hash, __u64 value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL + 0x632be59bd9b4e019ULL;
	hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93ULL;
	return hash ^ (hash >> 32);
}
