/* Who has had each CPU of late, by the samples of its clock: a long wait for one has many holders.
 */
#pragma once

#include "bpf/threads.bpf.h"

#define N_TURNS 32
#define LEAST_TURNS 2

struct turns {
	struct {
		__u64 time, task, name;
		__u32 pid, watched_tid;
	} all[N_TURNS];
	__u32 next;
	/* The vote's working state. */
	__u32 n_votes, best, best_votes;
	__u64 since;
};

DEFINE_MAP(cpu_turns, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct turns, 1);

static __always_inline struct turns *turns_here(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_turns, &zero);
}

static __always_inline void note_turn(struct task_struct *current,
				      const struct thread_state *thread, __u64 now)
{
	struct turns *turns = turns_here();

	if (!turns)
		return;

	__u64 i = turns->next++ % N_TURNS;

	turns->all[i].time = now;
	turns->all[i].task = address_of(current);
	turns->all[i].name = peek(PEEK(current, group_leader)->comm, 8);
	turns->all[i].pid = current->pid;
	turns->all[i].watched_tid = thread ? thread->tid : 0;
}

/* Processes of one name count as one. */
__noinline int count_votes_for(__u32 index)
{
	struct turns *turns = turns_here();
	__u32 votes = 0;

	if (!turns || turns->all[index % N_TURNS].time < turns->since)
		return 0;
	for (int i = 0; i < N_TURNS; i++)
		votes += (turns->all[i].time >= turns->since) &
			 (turns->all[i].name == turns->all[index % N_TURNS].name);
	turns->n_votes++;
	if (votes > turns->best_votes) {
		turns->best_votes = votes;
		turns->best = index;
	}
	return 0;
}

static long count_votes(__u32 index, void *unused __attribute__((unused)))
{
	return count_votes_for(index);
}

/* A thread of the program that had this CPU most since then, with its percentage above; or 0. */
__noinline __u64 main_cpu_holder(__u64 since, __u64 now)
{
	struct turns *turns = turns_here();

	if (!turns)
		return 0;
	turns->since = since;
	turns->n_votes = turns->best_votes = 0;
	bpf_loop(N_TURNS, count_votes, NULL, 0);

	__u64 i = turns->best % N_TURNS, tid = turns->all[i].watched_tid;

	if (turns->n_votes < LEAST_TURNS)
		return 0;
	if (!tid && PEEK((struct task_struct *)turns->all[i].task, pid) == turns->all[i].pid)
		tid = name_outsider(turns->all[i].task, now);
	return tid ? (__u64)(100 * turns->best_votes / turns->n_votes) << 32 | tid : 0;
}
