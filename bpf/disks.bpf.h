/*
 * What each slow disk has been doing, and for whom. These hooks run for all I/O on the host, so a
 * request leaves only a note of its owner, and one that completes quickly does nothing more.
 */
#pragma once

#include "bpf/objects.bpf.h"
#include "bpf/threads.bpf.h"

#define SLOW_REQUEST MILLISECOND
#define DISK_REPORT_PERIOD (5 * MILLISECOND)
#define SMALL_REQUEST (128 << 10)
#define MAX_DISKS 512
#define N_OWNERS 16384
#define N_LIMITS 256
#define KTHROTLD 0x646c746f7268746bULL /* the name of the I/O limit's work queue */
#define JBD2 0x3264626a                /* how a journal's thread is named */

struct disk_state {
	__u64 last_end, reported_at;
	struct disk_record record;
};

/* By the address of the struct gendisk. */
DEFINE_MAP(disks, BPF_MAP_TYPE_LRU_HASH, __u64, struct disk_state, MAX_DISKS);
static const struct disk_state blank_disk;
__u64 hooked_at = -1; /* user space sets it, once every completion is seen */

/* By the address of a bio, or of a file's pages. A collision loses an owner, and names no other. */
static struct owner_slot {
	__u64 address;
	struct io_owner owner;
} owners[N_OWNERS];

/* By a cgroup's state for the I/O controller: when its limit last let some I/O through. */
static struct {
	__u64 cgroup, time;
} limits[N_LIMITS];

static __always_inline __u64 index_for(__u64 address, __u64 size)
{
	__u64 index = (address * 0x9e3779b97f4a7c15ULL) >> 40;

	barrier_var(index);
	return index & (size - 1);
}

static __always_inline struct owner_slot *owner_slot(__u64 address)
{
	return &owners[index_for(address, N_OWNERS)];
}

static __always_inline void take_ownership(struct owner_slot *slot, __u64 address,
					   struct task_struct *current)
{
	struct task_struct *leader = PEEK(current, group_leader);

	slot->address = address;
	slot->owner.pid = id_of(leader);
	slot->owner.by_journal = 0;
	__builtin_memcpy(slot->owner.name,
			 (__u64[]){ peek(leader->comm, 8), peek(leader->comm + 8, 8) },
			 K_COMM_SIZE);
}

SEC("tp_btf/writeback_dirty_folio")
int BPF_PROG(on_dirtying, struct folio *folio __attribute__((unused)), struct address_space *pages)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 address = address_of(pages);

	if (!(current->flags & PF_KTHREAD))
		take_ownership(owner_slot(address), address, current);
	return 0;
}

/* What the kernel writes back belongs to whoever last dirtied that file. */
SEC("tp_btf/block_getrq")
int BPF_PROG(on_disk_request, struct bio *bio)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 address = address_of(bio);
	struct owner_slot *slot = owner_slot(address);

	if (current->flags & PF_KTHREAD) {
		__u64 pages =
			(__u64)PEEK((struct folio *)PEEK(PEEK(bio, bi_io_vec), bv_page), mapping);
		const struct owner_slot *dirtier = owner_slot(pages);

		slot->owner = dirtier->owner;
		if (!pages || dirtier->address != pages) {
			slot->owner.pid = 0;
			slot->owner.name[0] = 0;
		}
		slot->owner.by_journal = peek(current->comm, 4) == JBD2;
		slot->address = address;
	} else {
		take_ownership(slot, address, current);
	}
	slot->owner.cgroup = (__u64)PEEK(PEEK(bio, bi_blkg), blkcg);
	return 0;
}

/* No tracepoint tells of a limit, but what it has held is sent on by a worker of its own. */
static __always_inline void note_if_limited(struct bio *bio, struct task_struct *current)
{
	if (!(current->flags & PF_WQ_WORKER))
		return;

	struct worker *worker = PEEK((struct kthread *)PEEK(current, worker_private), data);

	if (peek(PEEK(PEEK(worker, current_pwq), wq)->name, 8) != KTHROTLD)
		return;

	__u64 cgroup = (__u64)PEEK(PEEK(bio, bi_blkg), blkcg), i = index_for(cgroup, N_LIMITS);

	limits[i].cgroup = cgroup;
	limits[i].time = bpf_ktime_get_ns();
}

static __always_inline bool was_limited_since(__u64 cgroup, __u64 since)
{
	__u64 i = index_for(cgroup, N_LIMITS);

	return cgroup && limits[i].cgroup == cgroup && limits[i].time >= since;
}

/* Past the first few owners of a report, bytes are nobody's. */
static __always_inline void credit_owner(struct disk_record *record, __u64 bio, __u32 bytes)
{
	const struct owner_slot *slot = owner_slot(bio);

	for (int i = 0; bio && slot->address == bio && i < K_DISK_USERS; i++) {
		struct io_owner *user = &record->users[i].owner;

		if (!record->users[i].requests)
			*user = slot->owner;
		if (user->pid == slot->owner.pid && user->cgroup == slot->owner.cgroup &&
		    user->by_journal == slot->owner.by_journal) {
			record->users[i].bytes += bytes;
			record->users[i].requests++;
			return;
		}
	}
}

static __always_inline void report_disk(struct disk_record *record, struct gendisk *disk, __u64 now)
{
	record->head = (struct record){ .time = now, .type = RECORD_DISK };
	BPF_CORE_READ_STR_INTO(&record->name, disk, disk_name);
	for (int i = 0; i < K_DISK_USERS; i++)
		if (record->users[i].requests)
			record->users[i].owner.cgroup =
				cgroup_object(record->users[i].owner.cgroup);
	bpf_ringbuf_output(&ring, record, sizeof(*record), BPF_RB_NO_WAKEUP);
}

/* CPUs race here, and a sum that is a little off does no harm. */
__noinline int count_completion(__u64 address, __u64 start, __u32 bytes, __u64 now)
{
	struct request *request = (void *)address;
	__u64 disk = (__u64)PEEK(PEEK(request, q), disk);
	struct disk_state *state = bpf_map_lookup_elem(&disks, &disk);

	if (!state) {
		bpf_map_update_elem(&disks, &disk, &blank_disk, BPF_NOEXIST);
		if (!(state = bpf_map_lookup_elem(&disks, &disk)))
			return 0;
	}

	struct disk_record *record = &state->record;
	__u64 last_end = state->last_end;

	if (state->reported_at >= last_end || start > last_end + DISK_REPORT_PERIOD) {
		/* While the disk stays busy, the request that found it idle goes on speaking for
		 * it. */
		__u64 solo_latency = start < last_end ? record->solo_latency : 0;

		__builtin_memset(record, 0, sizeof(*record));
		record->solo_latency = solo_latency;
		record->start = start > last_end ? start : last_end;
	}
	/* Nothing else has completed in its lifetime, so it waited for nothing else. */
	if (start >= last_end && start > hooked_at && bytes <= SMALL_REQUEST)
		record->solo_latency = now - start;
	if (now > last_end)
		record->busy += now - (start > last_end ? start : last_end);
	record->latency += now - start;
	record->bytes += bytes;
	record->bytes_waiting += (now - start) / MICROSECOND * bytes;
	record->requests++;
	credit_owner(record, (__u64)PEEK(request, bio), bytes);
	state->last_end = now;
	if (now - state->reported_at >= DISK_REPORT_PERIOD) {
		state->reported_at = now;
		report_disk(record, (void *)disk, now);
	}
	return 0;
}

static __always_inline void note_completion(struct request *request, __u32 bytes, __u64 now)
{
	__u64 start = request->start_time_ns;

	if (start && now > start + SLOW_REQUEST)
		count_completion(address_of(request), start, bytes, now);
}
