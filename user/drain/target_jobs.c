#include "drain/target_jobs.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/procfs.h"

/* Returns how many bytes it read. Unlike with process_vm_readv(), our exit can end this wait. */
static size_t read_memory(pid_t tid, uint64_t address, void *bytes, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", tid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return 0;

	ssize_t length = pread(fd, bytes, size, address);

	close(fd);
	return MAX(length, 0);
}

static size_t unwind_user_part(const struct stack_job *stack, struct unwinder *unwinder,
			       struct frame *frames, size_t max_frames)
{
	const struct stack_record *record = stack->record;
	char bytes[K_STACK_PAGES * K_PAGE_SIZE];
	struct stack_copy copy = { record->pid, record->ip, record->sp, record->bp, bytes, 0 };

	if (record->kind == STACK_OPEN) {
		copy.size = read_memory(record->head.tid, record->sp, bytes, sizeof(bytes));
		/* They are the right bytes only if the thread has slept through the copy. */
		if (!stack->kernel.is_still_waiting(stack->kernel.context, record->slot,
						    record->at))
			copy.size = 0;
	} else if (record->n_pages) {
		copy.bytes = record->pages[0] + record->sp % K_PAGE_SIZE;
		copy.size = record->n_pages * K_PAGE_SIZE - record->sp % K_PAGE_SIZE;
	}
	return unwind_user(unwinder, &copy, frames, max_frames);
}

static void unwind_stack(struct job *job, struct unwinder *unwinder)
{
	struct stack_job *stack = (struct stack_job *)job;
	const struct stack_record *record = stack->record;
	struct frame frames[MAX_STACK_FRAMES];
	size_t n = unwind_kernel(unwinder, (const uint64_t *)record->kernel_frames,
				 record->n_kernel_frames, frames, MAX_STACK_FRAMES);

	if (job->may_touch && record->ip && !(record->pid & K_FOREIGN_ID))
		n += unwind_user_part(stack, unwinder, frames + n, MAX_STACK_FRAMES - n);
	stack->frames = g_memdup2(frames, n * sizeof(*frames));
	stack->n_frames = n;
	g_clear_pointer(&stack->record, g_free);
}

static void clear_stack(struct job *job)
{
	struct stack_job *stack = (struct stack_job *)job;

	unwind_release_frames(stack->frames, stack->n_frames);
	g_free(stack->frames);
	g_free(stack->record);
}

struct stack_job *stack_job_new(const struct stack_record *record,
				const struct kernel_calls *kernel)
{
	struct stack_job *stack = job_new(
		sizeof(*stack),
		&(struct job){ .pid = record->pid, .run = unwind_stack, .clear = clear_stack });

	stack->kernel = *kernel;
	stack->record = g_memdup2(record, sizeof(*record) + record->n_pages * K_PAGE_SIZE);
	return stack;
}

struct lock_job {
	struct job job;
	struct kernel_calls kernel;
	struct lock_record record;
};

static void copy_lock(struct job *job, struct unwinder *unwinder G_GNUC_UNUSED)
{
	const struct lock_job *lock = (struct lock_job *)job;
	const struct lock_record *record = &lock->record;
	struct lock_copy copy = { .wait_start = record->wait_start, .read_at = clock_now() };

	g_assert(record->size <= sizeof(copy.bytes));
	if (job->may_touch &&
	    read_memory(record->head.tid, record->code_address, &copy.code, sizeof(copy.code)) &&
	    read_memory(record->head.tid, record->address, copy.bytes, record->size) ==
		    record->size)
		lock->kernel.put_lock_copy(lock->kernel.context, record->slot, &copy);
}

struct job *lock_job_new(const struct lock_record *record, pid_t pid,
			 const struct kernel_calls *kernel)
{
	struct lock_job *lock =
		job_new(sizeof(*lock), &(struct job){ .pid = pid, .run = copy_lock });

	lock->kernel = *kernel;
	lock->record = *record;
	return &lock->job;
}

static void look_up_process(struct job *job, struct unwinder *unwinder G_GNUC_UNUSED)
{
	struct process_job *process = (struct process_job *)job;

	if (!job->may_touch)
		return;
	process->executable = procfs_executable(job->pid);

	char *container_id = procfs_container_id(job->pid);

	if (container_id) {
		g_free(process->container_id);
		process->container_id = container_id;
	}
}

static void clear_process(struct job *job)
{
	g_free(((struct process_job *)job)->executable);
	g_free(((struct process_job *)job)->container_id);
}

struct process_job *process_job_new(pid_t pid, const struct process_job *earlier)
{
	struct process_job *process = job_new(
		sizeof(*process),
		&(struct job){ .pid = pid, .run = look_up_process, .clear = clear_process });

	if (earlier && earlier->job.is_done)
		process->container_id = g_strdup(earlier->container_id);
	return process;
}
