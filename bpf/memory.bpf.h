/* What the targets do for want of memory: reclaim, reading a page again, and faults in files. */
#pragma once

#include "bpf/disks.bpf.h"

/* One page of a file in so many is remembered. A large folio starts at such a one, or is smaller.
 */
#define PAGES_PER_SAMPLE 256
#define N_PAGE_SAMPLES 32768

static __u32 pages_read[N_PAGE_SAMPLES];

static __always_inline struct thread_state *process_state(struct thread_state *thread,
							  struct task_struct *task)
{
	return find_thread(task->group_leader) ?: thread;
}

static __always_inline int note_reclaim(bool begins)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_thread(current);

	if (!thread)
		return 0;
	thread->reclaiming = begins ? CGROUP_STATE(current, memory_cgrp_id) : 0;
	if (begins)
		process_state(thread, current)->reclaimed_in = thread->reclaiming;
	else
		process_state(thread, current)->reclaimed_at = bpf_ktime_get_ns();
	return 0;
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_begin")
int BPF_PROG(on_reclaim)
{
	return note_reclaim(true);
}

SEC("tp_btf/mm_vmscan_memcg_reclaim_end")
int BPF_PROG(on_reclaim_done)
{
	return note_reclaim(false);
}

/* Without a tracepoint for faults, a file is known by the page that a fault begins to read. */
static __always_inline void note_faulted_file(struct task_struct *current, struct folio *folio)
{
	if (!may_be_watched(current) || (__s64)user_registers(current)->orig_ax >= 0)
		return;

	struct thread_state *thread = find_thread(current);
	struct inode *inode = PEEK(PEEK(folio, mapping), host);

	/* The file system may read its own blocks on the way. */
	if (thread && (PEEK(inode, i_mode) & S_IFMT) == S_IFREG)
		thread->fault_inode = (__u64)inode;
}

/* A page that enters the cache twice was pushed out meanwhile. One pass over a file shows none. */
SEC("tp_btf/mm_filemap_add_to_page_cache")
int BPF_PROG(on_page_cached, struct folio *folio)
{
	if (!has_file_faults)
		note_faulted_file(bpf_get_current_task_btf(), folio);
	if (folio->index % PAGES_PER_SAMPLE)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_thread(current);

	if (!thread)
		return 0;

	struct inode *inode = PEEK(PEEK(folio, mapping), host);
	__u64 hash = hash_mix(hash_mix((__u64)inode, PEEK(inode, i_ino)), folio->index);
	__u32 *seen = &pages_read[index_for(hash, N_PAGE_SAMPLES)];

	if (*seen == cache_tag(hash))
		process_state(thread, current)->refaulted_at = bpf_ktime_get_ns();
	*seen = cache_tag(hash);
	return 0;
}

SEC("tp_btf/mm_filemap_fault")
int BPF_PROG(on_file_fault, struct address_space *pages)
{
	struct thread_state *thread = find_thread(bpf_get_current_task_btf());

	if (thread)
		thread->fault_inode = (__u64)PEEK(pages, host);
	return 0;
}
