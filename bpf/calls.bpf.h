/* The one program behind every uprobe. Its cookie leads to the rule for the site that was hit. */
#pragma once

#include "bpf/expressions.bpf.h"
#include "bpf/waits.bpf.h"

/* A longjmp that claims to go further up the stack than this has been misread. */
#define MAX_JUMP (64 << 20)
#define COST_SAMPLE_INTERVAL MILLISECOND

/* User space sets its size, and fills it through a mapping. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct site_rule);
} rules SEC(".maps");

__u8 gates[K_MAX_GATES];

/* Whether a jcc with this condition code is about to jump. */
static __always_inline bool jumps(__u8 condition, __u64 flags)
{
	__u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	__u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	/* A bit for each pair of codes: o b e be s p l le. The odd code is the negation. */
	__u32 truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		       parity << 5 | less << 6 | (less | zero) << 7;

	return condition == RULE_ALWAYS || (((truths >> (condition >> 1 & 7)) ^ condition) & 1);
}

/* The interval varies, or a loop could always hit the same one of its sites at the sample. */
static __always_inline void charge(struct thread_state *thread, __u32 site, __u32 cost)
{
	thread->debt += cost;
	if (thread->debt < thread->debt_limit)
		return;

	struct cost_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);

	if (!record)
		return;
	fill_head(&record->head, thread, RECORD_COST, 0);
	record->site = site;
	record->cost = thread->debt;
	submit(record);
	thread->debt = 0;
	thread->debt_limit =
		COST_SAMPLE_INTERVAL / 2 + bpf_get_prandom_u32() % COST_SAMPLE_INTERVAL;
}

/* glibc keeps the stack pointer in the seventh word, rotated and masked by a secret at fs:0x30. */
static __always_inline __u64 longjmp_target(struct pt_regs *registers)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 saved, secret;

	if (bpf_probe_read_user(&saved, sizeof(saved), (__u64 *)registers->di + 6) ||
	    bpf_probe_read_user(&secret, sizeof(secret), (void *)(current->thread.fsbase + 0x30)))
		return 0;

	__u64 target = (saved >> 17 | saved << 47) ^ secret;

	return target - registers->sp < MAX_JUMP && !(target & 7) ? target : 0;
}

/* An entry is timed after its fields are read and an exit before, so that a span omits both. */
static __noinline void report(struct thread_state *thread, struct pt_regs *registers,
			      const struct site_rule *rule, enum record_type type)
{
	struct call_record *call = &thread->call;
	bool enters = type == RECORD_ENTER;
	__u64 now = enters ? 0 : bpf_ktime_get_ns();

	call->lines = rule->lines;
	evaluate(thread, registers, registers->ip - rule->address,
		 rule->first_op + (enters ? 0 : rule->n_entry_ops),
		 enters ? rule->n_entry_ops : rule->n_exit_ops);
	if (enters && !call->lines)
		return;
	if (call->frame >= thread->outer_frame && (!enters || rule->is_timed))
		thread->outer_frame = enters ? call->frame : 0;
	thread->ran_at = now ?: bpf_ktime_get_ns();
	emit_call(thread, type, thread->ran_at, call->n_values * sizeof(struct call_value));
}

static __always_inline void report_tail(struct thread_state *thread, struct pt_regs *registers,
					const struct site_rule *rule)
{
	struct call_record *call = &thread->call;

	bpf_probe_read_user(&call->tail.return_address, sizeof(__u64), (__u64 *)call->frame - 1);
	call->tail.bias = registers->ip - rule->address;
	emit_call(thread, RECORD_EXIT, bpf_ktime_get_ns(), sizeof(call->tail));
}

static __noinline void repair_at_hit(struct thread_state *thread, struct task_struct *current)
{
	repair_wait(thread, current, bpf_ktime_get_ns());
}

SEC("uprobe")
int on_hit(struct pt_regs *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u32 site = cookie;

	if (!probing || gates[(cookie >> 32) % K_MAX_GATES] != cookie >> 48)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_traced(current);

	if (!thread) {
		counters.stray_site = site;
		counters.stray_hits++;
		return 0;
	}

	const struct site_rule *rule = bpf_map_lookup_elem(&rules, &site);

	if (!rule || rule->muted)
		return 0;
	if (thread->waiting_since)
		repair_at_hit(thread, current);
	charge(thread, site, rule->cost);

	__u64 bp = registers->bp, sp = registers->sp;

	/* The verifier wants each register read at a fixed offset, not one of two. */
	barrier_var(bp);
	barrier_var(sp);
	thread->call.site = site;
	thread->call.frame = (rule->frame_in_bp ? bp : sp) + rule->frame_offset;
	if (rule->enters) {
		if (!thread->skips_entry)
			report(thread, registers, rule, RECORD_ENTER);
		thread->skips_entry = 0;
	}
	if (rule->exit == RULE_STAYS || !jumps(rule->condition, registers->flags))
		return 0;
	if (rule->exit == RULE_LONGJMP)
		thread->call.frame = longjmp_target(registers);
	if (rule->exit == RULE_LOOPS)
		thread->skips_entry = 1;
	else if (rule->exit == RULE_TAIL)
		report_tail(thread, registers, rule);
	else if (thread->call.frame)
		report(thread, registers, rule, RECORD_EXIT);
	return 0;
}
