/* Pairs each hit of a cheap site with the hit of the plain site that it stands for. */
#include <asm/ptrace.h>
#include <bpf/bpf_helpers.h>
#include <linux/bpf.h>

#include "compare_sites.h"

/* With the frame in the key, a signal handler between the two hits disturbs nothing. */
struct pair_key {
	__u64 frame;
	__u32 thread;
	__u16 function, kind;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1 << 14);
	__type(key, struct pair_key);
	__type(value, __u64);
} unpaired SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_COMPARED_FUNCTIONS);
	__type(key, __u32);
	__type(value, struct tally);
} tallies SEC(".maps");

static int holds(unsigned condition, __u64 flags)
{
	unsigned carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	unsigned sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	unsigned even = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
			parity << 5 | less << 6 | (less | zero) << 7;

	return condition > 15 || ((even >> (condition >> 1) ^ condition) & 1);
}

SEC("uprobe")
int compare(struct pt_regs *regs)
{
	union site_cookie site = { bpf_get_attach_cookie(regs) };
	__u32 function = site.function;
	struct tally *tally = bpf_map_lookup_elem(&tallies, &function);
	volatile __u64 bp = regs->rbp, sp = regs->rsp;
	struct pair_key key = { (site.frame_in_bp ? bp : sp) + site.frame_offset,
				bpf_get_current_pid_tgid(), function, site.kind };
	__u64 arguments = regs->rdi + 3 * regs->rsi + 5 * regs->rdx + 7 * regs->rcx +
			  11 * regs->r8 + 13 * regs->r9;

	if (!tally || !holds(site.condition, regs->eflags))
		return 0;
	if (!site.is_second) {
		if (bpf_map_update_elem(&unpaired, &key, &arguments, BPF_NOEXIST) != 0)
			__sync_fetch_and_add(&tally->faults, 1);
		return 0;
	}

	__u64 *before = bpf_map_lookup_elem(&unpaired, &key);

	if (before && (site.kind == PAIR_EXIT || *before == arguments))
		__sync_fetch_and_add(&tally->paired[site.kind], 1);
	else
		__sync_fetch_and_add(&tally->faults, 1);
	bpf_map_delete_elem(&unpaired, &key);
	return 0;
}
