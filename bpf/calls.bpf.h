/* The one program behind every uprobe. Its cookie leads to the rule for the site that was hit. */
#pragma once

#include "bpf/expressions.bpf.h"
#include "bpf/waits.bpf.h"

#define UCONTEXT_RSP 160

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

static __always_inline bool is_user_address(__u64 word)
{
	return !(word >> 47);
}

/*
 * A jmp_buf's seventh and eighth words are the stack and instruction pointers. musl keeps them as
 * they are, and glibc rotated and masked by a secret at fs:0x30. 0 if they have been misread.
 */
static __always_inline __u64 longjmp_target(struct pt_regs *registers)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 saved[2], secret;

	if (bpf_probe_read_user(saved, sizeof(saved), (__u64 *)registers->di + 6))
		return 0;
	if (is_user_address(saved[0] | saved[1]))
		return saved[0] & 7 ? 0 : saved[0];
	if (bpf_probe_read_user(&secret, sizeof(secret), (void *)(current->thread.fsbase + 0x30)))
		return 0;

	__u64 target = (saved[0] >> 17 | saved[0] << 47) ^ secret;

	return is_user_address(target) && !(target & 7) ? target : 0;
}

/* It may go to another stack, so user space needs both ends. The frame is left as the target. */
static __noinline void report_jump(struct thread_state *thread, struct pt_regs *registers,
				   bool is_ucontext)
{
	__u64 target = 0;

	if (is_ucontext)
		bpf_probe_read_user(&target, sizeof(target),
				    (void *)(registers->di + UCONTEXT_RSP));
	else
		target = longjmp_target(registers);
	if (target)
		emit_call(thread, RECORD_ENTER, bpf_ktime_get_ns(), 0);
	thread->call.frame = target;
}

/* An entry is timed after its fields are read and an exit before, so that a span omits both. */
static __noinline void report(struct thread_state *thread, struct pt_regs *registers, __u64 bias,
			      const struct site_rule *rule, enum record_type type)
{
	struct call_record *call = &thread->call;
	bool enters = type == RECORD_ENTER;
	__u64 now = enters ? 0 : bpf_ktime_get_ns();

	call->lines = rule->lines;
	evaluate(thread, registers, bias, rule->first_op + (enters ? 0 : rule->n_entry_ops),
		 enters ? rule->n_entry_ops : rule->n_exit_ops);
	if (enters && !call->lines)
		return;
	if (call->frame >= thread->outer_frame && (!enters || rule->is_timed))
		thread->outer_frame = enters ? call->frame : 0;
	thread->ran_at = now ?: bpf_ktime_get_ns();
	thread->timed_out_in = 0; /* it is at work, so its next timeout is no routine */
	emit_call(thread, type, thread->ran_at, call->n_values * sizeof(struct call_value));
}

static __always_inline void report_tail(struct thread_state *thread, __u64 bias)
{
	struct call_record *call = &thread->call;

	bpf_probe_read_user(&call->tail.return_address, sizeof(__u64), (__u64 *)call->frame - 1);
	call->tail.bias = bias;
	emit_call(thread, RECORD_EXIT, bpf_ktime_get_ns(), sizeof(call->tail));
}

/* The stack pointer that a fiber left with: in its ucontext_t, or Boost's handle itself. */
static __noinline void report_resumed(struct thread_state *thread, struct pt_regs *registers,
				      bool is_ucontext)
{
	__u64 handle = registers->di, context = registers->si;

	thread->call.frame = handle;
	if (is_ucontext)
		bpf_probe_read_user(&thread->call.frame, sizeof(__u64),
				    (void *)(context + UCONTEXT_RSP));
	emit_call(thread, RECORD_ENTER, bpf_ktime_get_ns(), 0);
}

static __noinline void repair_at_hit(struct thread_state *thread, struct task_struct *current)
{
	repair_wait(thread, current, bpf_ktime_get_ns());
}

/* A hit of the breakpoint at `ip`. A muted one is charged too, until it has really gone. */
static __always_inline void take_hit(struct thread_state *thread, struct task_struct *current,
				     struct pt_regs *registers, __u64 ip, __u32 site)
{
	const struct site_rule *rule = bpf_map_lookup_elem(&rules, &site);

	if (!rule)
		return;
	charge_hit(thread, current, site, rule->cost);
	if (!probing || rule->muted)
		return;
	if (!is_light && thread->waiting_since)
		repair_at_hit(thread, current);

	__u64 bp = registers->bp, sp = registers->sp, bias = ip - rule->address;

	/* The verifier wants each register read at a fixed offset, not one of two. */
	barrier_var(bp);
	barrier_var(sp);
	thread->call.site = site;
	thread->call.frame = (rule->frame_in_bp ? bp : sp) + rule->frame_offset;
	if (rule->enters) {
		if (!thread->skips_entry)
			report(thread, registers, bias, rule, RECORD_ENTER);
		thread->skips_entry = 0;
	}
	if (rule->exit == RULE_STAYS || !jumps(rule->condition, registers->flags))
		return;
	if (rule->exit == RULE_LONGJMP || rule->exit == RULE_SETS_CONTEXT)
		report_jump(thread, registers, rule->exit == RULE_SETS_CONTEXT);
	if (rule->exit == RULE_LOOPS)
		thread->skips_entry = 1;
	else if (rule->exit == RULE_TAIL)
		report_tail(thread, bias);
	else if (thread->call.frame)
		report(thread, registers, bias, rule, RECORD_EXIT);
	if (rule->exit == RULE_SWAPS_CONTEXT || rule->exit == RULE_JUMPS_CONTEXT)
		report_resumed(thread, registers, rule->exit == RULE_SWAPS_CONTEXT);
}

SEC("uprobe")
int on_hit(struct pt_regs *registers)
{
	__u64 cookie = bpf_get_attach_cookie(registers);
	__u32 site = cookie;
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_state *thread = find_traced(current);

	if (!thread || gates[(cookie >> 32) % K_MAX_GATES] != cookie >> 48)
		return 0;
	if (thread->probes.inherited_hit == site + 1)
		thread->probes.inherited_hit = 0;
	else
		take_hit(thread, current, registers, registers->ip, site);
	return 0;
}
