#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "attach/kernel.h"
#include "attach/kernel_version.h"
#include "attach/links.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

typedef struct btf Btf;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Btf, btf__free)

static bool has_tracepoint(const struct btf *btf, const char *name)
{
	g_autofree char *type = g_strconcat("btf_trace_", name, NULL);

	return btf__find_by_name_kind(btf, type, BTF_KIND_TYPEDEF) > 0;
}

/* Linux 5.18 added the state of the task that leaves, as the last of four arguments. */
static bool switch_has_state(const struct btf *btf)
{
	int id = btf__find_by_name_kind(btf, "btf_trace_sched_switch", BTF_KIND_TYPEDEF);

	if (id <= 0)
		return false;

	const struct btf_type *pointer = btf__type_by_id(btf, btf__resolve_type(btf, id));
	const struct btf_type *function = btf__type_by_id(btf, pointer->type);

	/* The first is the tracepoint's own. */
	return btf_vlen(function) == 5 &&
	       btf_is_int(btf__type_by_id(btf, btf_params(function)[4].type));
}

/* Of all that the programs can't do without, these came last. A vendor may have backported them. */
static bool is_new_enough(const struct btf *btf)
{
	return switch_has_state(btf) &&
	       libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_loop, NULL) != 0;
}

/* -1 if there is no such member. Anonymous structures and unions are looked into. */
static int64_t member_offset(const struct btf *btf, uint32_t type_id, const char *name)
{
	const struct btf_type *type = btf__type_by_id(btf, btf__resolve_type(btf, type_id));

	for (int i = 0; type && btf_is_composite(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;
		int64_t offset = btf_member_bit_offset(type, i) / 8;
		int64_t inner = member->name_off ? -1 : member_offset(btf, member->type, name);

		if (inner >= 0)
			return offset + inner;
		if (g_str_equal(btf__name_by_offset(btf, member->name_off), name))
			return offset;
	}
	return -1;
}

/* Of a per-CPU variable, or of a member of one; -1 if there is none. */
static int64_t percpu_offset(const struct btf *btf, const char *name, const char *member)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (int i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *place = btf_var_secinfos(section) + i;
		const struct btf_type *variable = btf__type_by_id(btf, place->type);

		if (!g_str_equal(btf__name_by_offset(btf, variable->name_off), name))
			continue;

		int64_t inner = member ? member_offset(btf, variable->type, member) : 0;

		return inner < 0 ? -1 : place->offset + inner;
	}
	return -1;
}

static int64_t find_preempt_count(const struct btf *btf)
{
	int64_t run_queue = percpu_offset(btf, "runqueues", NULL);
	int64_t count = percpu_offset(btf, "__preempt_count", NULL);
	int queue_type = btf__find_by_name_kind(btf, "cfs_rq", BTF_KIND_STRUCT);

	if (count < 0)
		count = percpu_offset(btf, "pcpu_hot", "preempt_count");
	if (count < 0 || run_queue < 0 || queue_type < 0 ||
	    member_offset(btf, queue_type, "rq") < 0)
		return 0;
	return count - run_queue;
}

static int load_empty_uprobe(void)
{
	const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);

	return bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", return_zero,
			     G_N_ELEMENTS(return_zero), &options);
}

static bool try_bpf(struct kernel_features *features, GError **error)
{
	int program = load_empty_uprobe();

	if (program == -EPERM || program == -EACCES)
		return fail(error, "not permitted to load BPF programs: tracing needs root\n"
				   "  run it with sudo; in a container, add --privileged");
	if (program < 0)
		return fail(
			error,
			"this kernel does not load BPF programs for tracing: %s\n"
			"  it needs CONFIG_BPF_SYSCALL, CONFIG_BPF_EVENTS and CONFIG_UPROBE_EVENTS",
			g_strerror(-program));
	features->uprobe_multi = uprobe_multi_works(program);
	close(program);
	return true;
}

bool kernel_detect(struct kernel_features *features, GError **error)
{
	libbpf_set_print(NULL);
	if (!try_bpf(features, error))
		return false;

	g_autoptr(Btf) btf = btf__parse_raw(BTF_PATH);

	if (!btf)
		return fail(error,
			    "cannot read the kernel's BTF from " BTF_PATH ": %s\n"
			    "  boot a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, "
			    "mount the host's /sys",
			    g_strerror(errno));
	if (!is_new_enough(btf))
		return fail(error, "this kernel's BPF is too old\n"
				   "  boot Linux 6.1 or later; on Ubuntu 22.04, install "
				   "linux-generic-hwe-22.04");
	features->socket_events = has_tracepoint(btf, "sock_send_length");
	features->disk_events = has_tracepoint(btf, "block_rq_complete");
	features->dirtying_events = has_tracepoint(btf, "writeback_dirty_folio");
	features->reclaim_events = has_tracepoint(btf, "mm_vmscan_memcg_reclaim_begin");
	features->file_fault_events = has_tracepoint(btf, "mm_filemap_fault");
	/* A classic probe takes itself out of a child at the first hit. */
	features->inherited_hits =
		features->uprobe_multi && has_tracepoint(btf, "notifier_run") &&
		btf__find_by_name_kind(btf, "arch_uprobe_exception_notify", BTF_KIND_FUNC) > 0;
	features->sched_exit = has_tracepoint(btf, "sched_exit_tp");
	features->user_reads_can_deadlock =
		kernel_version_locks_on_user_reads(kernel_version_running()) &&
		btf__find_by_name_kind(btf, "__check_object_size", BTF_KIND_FUNC) > 0;
	features->preempt_count_offset = find_preempt_count(btf);
	return true;
}
