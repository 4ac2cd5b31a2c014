/*
 * Where each watched thread's state is kept. All of it is preallocated: the scheduler's hooks hold
 * locks under which nothing may allocate. States are in an array, whose look-ups the kernel
 * inlines.
 */
#pragma once

#include "bpf/ring.bpf.h"

#define NO_SLOT K_MAX_THREADS

DEFINE_MAP(threads, BPF_MAP_TYPE_ARRAY, __u32, struct thread_state, K_MAX_THREADS);
/* By the address of the task_struct. */
DEFINE_MAP(slots, BPF_MAP_TYPE_HASH, __u64, __u32, K_MAX_THREADS);

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, K_MAX_THREADS);
	__type(value, __u32);
} free_slots SEC(".maps");

/* A light capture has no hooks on the scheduler, so nothing is known of waits. */
const volatile bool is_light;
const volatile __u32 max_threads;

__u64 n_slots_used;
/* By thread id: the slot that was found last. It saves nearly every look-up in the hash map. */
__u16 slot_hints[1 << 16];
/* By process id: how many watched threads are alive, so that other processes pay for no look-up. */
#define FILTER_SIZE (1 << 13)
__u32 watched_threads[FILTER_SIZE];

static const struct thread_state blank_thread;

static __always_inline bool may_be_watched(struct task_struct *task)
{
	return watched_threads[(__u32)task->tgid % FILTER_SIZE];
}

/* Global, like the next, so that the verifier walks it only once. */
__noinline __u32 slot_of(__u64 task)
{
	__u32 *slot = bpf_map_lookup_elem(&slots, &task);

	return slot ? *slot : NO_SLOT;
}

/* A blank slot for the task. NO_SLOT if all are taken, or if another CPU was quicker to add it. */
__noinline __u32 take_slot(__u64 task)
{
	__u32 slot;

	if (bpf_map_pop_elem(&free_slots, &slot)) {
		if (n_slots_used >= max_threads) {
			__sync_fetch_and_add(&counters.threads_refused, 1);
			return NO_SLOT;
		}
		slot = __sync_fetch_and_add(&n_slots_used, 1);
	}
	if (bpf_map_update_elem(&threads, &slot, &blank_thread, BPF_ANY))
		return NO_SLOT;
	if (!bpf_map_update_elem(&slots, &task, &slot, BPF_NOEXIST))
		return slot;
	bpf_map_push_elem(&free_slots, &slot, 0);
	return NO_SLOT;
}

static __always_inline struct thread_state *state_in(__u32 slot)
{
	return bpf_map_lookup_elem(&threads, &slot);
}

static __always_inline struct thread_state *find_thread(struct task_struct *task)
{
	if (!may_be_watched(task))
		return NULL;

	__u16 *hint = &slot_hints[(__u16)task->pid];
	struct thread_state *thread = state_in(*hint);

	if (!thread || thread->task != (__u64)task) {
		__u32 slot = slot_of(address_of(task));

		*hint = slot;
		thread = state_in(slot);
	}
	return thread && thread->tid ? thread : NULL;
}

static __always_inline struct thread_state *find_traced(struct task_struct *task)
{
	struct thread_state *thread = find_thread(task);

	return thread && thread->tracking == K_TRACED ? thread : NULL;
}
