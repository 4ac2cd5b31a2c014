/*
 * Hits in a child that a target has just forked. It has a copy of its parent's breakpoints, and the
 * kernel steps over them, but runs no uprobe program until the child has a link of its own. That
 * takes milliseconds, for which every fork on the host waits. So until then its hits are taken from
 * the tracepoint that the trap passes on its way to the uprobe code.
 */
#pragma once

#include "bpf/calls.bpf.h"

#define UPROBE_NOTIFIER "arch_uprobe_exception_notify"

/* From struct inherited_key to a site. User space sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, struct inherited_key);
	__type(value, __u32);
} inherited_sites SEC(".maps");

__u64 uprobe_notifier;

/* By name, since its address may be hidden from user space. */
static __always_inline bool is_uprobe_notifier(__u64 callback)
{
	static const char format[] = "%ps", wanted[] = UPROBE_NOTIFIER;
	char name[sizeof(wanted) + 1] = {};

	if (uprobe_notifier)
		return callback == uprobe_notifier;
	bpf_snprintf(name, sizeof(name), format, &callback, sizeof(callback));
	if (bpf_strncmp(name, sizeof(name), wanted))
		return false;
	uprobe_notifier = callback;
	return true;
}

SEC("tp_btf/notifier_run")
int on_inherited_hit(__u64 *ctx)
{
	struct task_struct *current = bpf_get_current_task_btf();
	__u64 callback = ctx[0];

	if (!probing || (uprobe_notifier && callback != uprobe_notifier))
		return 0;

	struct thread_state *thread = find_traced(current);

	/* The same notifier also takes the trap that ends a single step. */
	if (!thread || !thread->probes.was_forked || current->utask->active_uprobe)
		return 0;

	struct pt_regs *registers = user_registers(current);
	struct inherited_key key = { current->mm->start_code, current->mm->end_code,
				     current->mm->start_stack, registers->ip - 1 };
	__u32 *found = bpf_map_lookup_elem(&inherited_sites, &key);

	if (!found)
		return 0;

	__u32 site = *found;

	if (!is_uprobe_notifier(address_of((void *)callback)))
		return 0;
	thread->probes.inherited_hit = site + 1;
	take_hit(thread, current, registers, key.address, site);
	return 0;
}
