#include "drain/stacks.h"

#include <sys/uio.h>

#define MAX_QUEUED 1024
#define STACK_BYTES (K_STACK_PAGES * K_PAGE_SIZE)

struct stacks {
	struct kernel *kernel;
	struct unwinder *unwinder;
	GThreadPool *thread;
	int is_stopping;
	char copy[STACK_BYTES];
};

/* One of the two. */
struct errand {
	struct stack_job *job;
	pid_t forget;
};

struct stack_job *stack_job_new(const struct stack_record *record)
{
	struct stack_job *job = g_atomic_rc_box_new0(struct stack_job);

	job->record = g_memdup2(record, sizeof(*record) + record->n_pages * K_PAGE_SIZE);
	return job;
}

static void clear_job(void *data)
{
	struct stack_job *job = data;

	unwind_release_frames(job->frames, job->n_frames);
	g_free(job->frames);
	g_free(job->record);
}

void stack_job_unref(void *job)
{
	g_atomic_rc_box_release_full(job, clear_job);
}

/* The bytes are the right ones only if the thread has slept through the copy. */
static size_t copy_waiting_stack(struct stacks *stacks, const struct stack_record *record)
{
	struct iovec local = { stacks->copy, sizeof(stacks->copy) };
	struct iovec remote = { (void *)(uintptr_t)record->sp, sizeof(stacks->copy) };
	ssize_t size = process_vm_readv(record->head.tid, &local, 1, &remote, 1, 0);

	return size > 0 && kernel_still_waiting(stacks->kernel, record->slot, record->at) ? size
											  : 0;
}

static void resolve(struct stacks *stacks, struct stack_job *job)
{
	const struct stack_record *record = job->record;
	struct stack_copy copy = {
		record->pid, record->ip, record->sp, record->bp, stacks->copy, 0
	};
	struct frame frames[MAX_STACK_FRAMES];
	size_t n = unwind_kernel(stacks->unwinder, (const uint64_t *)record->kernel_frames,
				 record->n_kernel_frames, frames, MAX_STACK_FRAMES);

	if (record->kind == STACK_OPEN) {
		copy.size = copy_waiting_stack(stacks, record);
	} else if (record->n_pages) {
		copy.bytes = record->pages[0] + record->sp % K_PAGE_SIZE;
		copy.size = record->n_pages * K_PAGE_SIZE - record->sp % K_PAGE_SIZE;
	}
	if (record->ip && !(record->pid & K_FOREIGN_ID))
		n += unwind_user(stacks->unwinder, &copy, frames + n, MAX_STACK_FRAMES - n);
	job->frames = g_memdup2(frames, n * sizeof(*frames));
	job->n_frames = n;
}

static void run_errand(void *data, void *context)
{
	g_autofree struct errand *errand = data;
	struct stacks *stacks = context;
	struct stack_job *job = errand->job;

	if (!job) {
		unwinder_forget(stacks->unwinder, errand->forget);
		return;
	}
	if (!g_atomic_int_get(&job->is_abandoned) && !g_atomic_int_get(&stacks->is_stopping))
		resolve(stacks, job);
	g_clear_pointer(&job->record, g_free);
	g_atomic_int_set(&job->done, true);
	stack_job_unref(job);
}

static void send_errand(struct stacks *stacks, struct errand errand)
{
	g_thread_pool_push(stacks->thread, g_memdup2(&errand, sizeof(errand)), NULL);
}

struct stacks *stacks_new(struct kernel *kernel, struct unwinder *unwinder)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->kernel = kernel;
	stacks->unwinder = unwinder;
	stacks->thread = g_thread_pool_new(run_errand, stacks, 1, true, NULL);
	return stacks;
}

void stacks_free(struct stacks *stacks)
{
	g_atomic_int_set(&stacks->is_stopping, true);
	g_thread_pool_free(stacks->thread, false, true);
	g_free(stacks);
}

bool stacks_resolve(struct stacks *stacks, struct stack_job *job)
{
	if (g_thread_pool_unprocessed(stacks->thread) >= MAX_QUEUED)
		return false;
	send_errand(stacks, (struct errand){ .job = g_atomic_rc_box_acquire(job) });
	return true;
}

void stacks_forget(struct stacks *stacks, pid_t pid)
{
	send_errand(stacks, (struct errand){ .forget = pid });
}
