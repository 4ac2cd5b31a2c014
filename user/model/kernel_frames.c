#include "model/kernel_frames.h"

#define PREFIXES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/*
 * By prefix, since compilers add suffixes such as ".isra.0". Ask for none of the scheduler's own
 * functions, such as io_schedule: a stack that was taken from another task lacks them.
 */
static bool has_frame(const struct stack *stack, const char *const *prefixes)
{
	for (uint32_t i = 0; i < stack->n_frames && !stack->frames[i].module; i++)
		for (const char *const *prefix = prefixes; stack->frames[i].function && *prefix;
		     prefix++)
			if (g_str_has_prefix(stack->frames[i].function, *prefix))
				return true;
	return false;
}

enum reason kernel_frames_reason(const struct stack *stack)
{
	if (has_frame(stack, PREFIXES("find_active_uprobe", "uprobe_notify_resume", "handle_swbp")))
		return REASON_PROBE;
	/* Forks and cgroups have such a semaphore too. */
	if (has_frame(stack, PREFIXES("percpu_rwsem_wait")) &&
	    has_frame(stack,
		      PREFIXES("vfs_write", "vfs_fallocate", "mnt_want_write", "do_iter_write",
			       "aio_write", "io_write", "ext4_page_mkwrite", "xfs_")))
		return REASON_FROZEN_FILESYSTEM;
	if (has_frame(stack,
		      PREFIXES("try_to_free_mem_cgroup_pages", "try_to_free_pages",
			       "mem_cgroup_handle_over_high", "__mem_cgroup_handle_over_high")))
		return REASON_RECLAIM;
	if (has_frame(stack, PREFIXES("balance_dirty_pages")))
		return REASON_DIRTY_PAGES;
	if (has_frame(stack, PREFIXES("jbd2_log_wait_commit", "wait_transaction_",
				      "__jbd2_log_wait", "xlog_wait", "xlog_grant_head_wait",
				      "xlog_cil_force", "xfs_log_force")))
		return REASON_JOURNAL;
	if (has_frame(stack, PREFIXES("dup_mmap", "copy_page_range")))
		return REASON_FORK;
	if (has_frame(stack, PREFIXES("unmap_region", "unmap_vmas", "vms_clear_ptes", "__vm_munmap",
				      "madvise_vma_behavior", "exit_mmap")))
		return REASON_UNMAP;
	return REASON_NONE;
}
