#include "drain/workers.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/queue.h"

struct job_worker {
	struct queue *jobs;
	struct unwinder *unwinder;
	bool is_stand_in;
	nanos_t swept_at; /* its thread's */

	pthread_mutex_t lock; /* for the next three */
	struct job *running;
	pid_t tid;
	clockid_t cpu_clock;

	/* The owner's. */
	struct job *stuck_in; /* a reference; or NULL */
	nanos_t cpu_time, progress_at;
};

struct workers {
	const char *thread_name;
	struct notices *notices;
	GThread *owner;
	/* `active` is the first that is not stuck. The very first is never replaced. */
	struct job_worker *all[WORKER_MAX_THREADS];
	unsigned count, active;
};

void *job_new(size_t size, const struct job *head)
{
	return job_ref(memcpy(g_malloc0(size), head, sizeof(*head)));
}

/* Counted here and not by GLib, so that ThreadSanitizer sees it. */
void *job_ref(void *job)
{
	((struct job *)job)->references++;
	return job;
}

void job_unref(void *data)
{
	struct job *job = data;

	if (--job->references)
		return;
	if (job->clear)
		job->clear(job);
	g_free(job);
}

static void drop_job(void *job, void *worker G_GNUC_UNUSED)
{
	((struct job *)job)->is_abandoned = true;
	job_unref(job);
}

static void set_running(struct job_worker *worker, struct job *job)
{
	LOCKED(&worker->lock);

	worker->running = job;
	if (!worker->tid) {
		worker->tid = gettid();
		pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
	}
}

static void run_job(void *item, void *context)
{
	struct job_worker *worker = context;
	struct job *job = item;

	/* The wait for the kernel's symbols is no target's fault. */
	if (worker->unwinder && !worker->tid)
		unwind_kernel(worker->unwinder, NULL, 0, &(struct frame){ 0 }, 0);
	if (!job->is_abandoned) {
		set_running(worker, job);
		job->run(job, worker->unwinder);
		set_running(worker, NULL);
		job->is_done = true;
	}
	job_unref(job);
	if (worker->is_stand_in && worker->unwinder && clock_now() > worker->swept_at + SECOND) {
		unwinder_sweep(worker->unwinder);
		worker->swept_at = clock_now();
	}
}

static void free_worker(void *data)
{
	struct job_worker *worker = data;

	if (worker->is_stand_in)
		g_clear_pointer(&worker->unwinder, unwinder_free);
	g_clear_pointer(&worker->stuck_in, job_unref);
	pthread_mutex_destroy(&worker->lock);
	g_free(worker);
}

static void add_worker(struct workers *workers, struct unwinder *unwinder)
{
	struct job_worker *worker = g_new0(struct job_worker, 1);

	worker->unwinder = unwinder;
	worker->is_stand_in = workers->count > 0;
	pthread_mutex_init(&worker->lock, NULL);
	worker->jobs = queue_new(&(struct queue_options){ .limit = WORKER_MAX_JOBS,
							  .drop = drop_job,
							  .consume = run_job,
							  .thread_name = workers->thread_name,
							  .context = worker,
							  .free_context = free_worker });
	workers->all[workers->count++] = worker;
}

struct workers *workers_new(const char *thread_name, struct unwinder *unwinder,
			    struct notices *notices)
{
	struct workers *workers = g_new0(struct workers, 1);

	workers->thread_name = thread_name;
	workers->notices = notices;
	add_worker(workers, unwinder);
	return workers;
}

bool workers_free(struct workers *workers)
{
	nanos_t deadline = clock_now() + WORKER_PATIENCE;
	bool all_returned = true;

	for (unsigned i = 0; i < workers->count; i++) {
		struct job_worker *worker = workers->all[i];

		queue_discard(worker->jobs);
		all_returned &=
			queue_finish(worker->jobs,
				     worker->stuck_in && !worker->stuck_in->is_done ? 0 : deadline);
		queue_free(worker->jobs);
	}
	g_free(workers);
	return all_returned;
}

static void assert_owner(struct workers *workers)
{
	workers->owner = workers->owner ?: g_thread_self();
	g_assert(workers->owner == g_thread_self());
}

static bool give(struct workers *workers, struct job *job, enum queue_when_full when_full)
{
	job->may_touch = workers->active < WORKER_MAX_THREADS - 1;
	for (unsigned i = 0; i < workers->count; i++)
		if (workers->all[i]->stuck_in && workers->all[i]->stuck_in->pid == job->pid)
			job->may_touch = false;
	return queue_push(workers->all[workers->active]->jobs, job, 1, when_full);
}

bool workers_submit(struct workers *workers, struct job *job)
{
	assert_owner(workers);
	return give(workers, job_ref(job), QUEUE_REFUSE);
}

/* A worker that only waits for a CPU is not stuck, and a stand-in would fare no better. */
static bool is_asleep(pid_t tid)
{
	g_autofree char *path = g_strdup_printf("/proc/self/task/%d/stat", tid);
	g_autofree char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) && !strstr(text, ") R ");
}

/* A reference to its job, if that has had no CPU time for too long. */
static struct job *blocked_job(struct job_worker *worker, nanos_t now)
{
	LOCKED(&worker->lock);
	struct timespec used = { 0 };

	if (worker->running)
		clock_gettime(worker->cpu_clock, &used);

	nanos_t cpu_time = used.tv_sec * SECOND + used.tv_nsec;

	if (!worker->running || cpu_time != worker->cpu_time) {
		worker->cpu_time = cpu_time;
		worker->progress_at = now;
	}
	return now - worker->progress_at >= WORKER_PATIENCE && is_asleep(worker->tid)
		       ? job_ref(worker->running)
		       : NULL;
}

static void note_if_stuck(struct workers *workers, nanos_t now)
{
	struct job_worker *worker = workers->all[workers->active];

	if (workers->active == WORKER_MAX_THREADS - 1)
		return;
	worker->stuck_in = blocked_job(worker, now);
	if (!worker->stuck_in)
		return;
	worker->stuck_in->is_abandoned = true;
	log_debug("the %s thread is stuck behind process %d", workers->thread_name,
		  worker->stuck_in->pid);
	notice_limit(workers->notices, workers->active + 2 < WORKER_MAX_THREADS
					       ? "a stuck process can't be read, so its stacks "
						 "have only kernel frames for now"
					       : "too many processes are stuck, so none is read "
						 "and all stacks have only kernel frames for now");
}

void workers_review(struct workers *workers, nanos_t now)
{
	assert_owner(workers);
	note_if_stuck(workers, now);

	workers->active = workers->count;
	for (unsigned i = workers->count; i--;) {
		struct job_worker *worker = workers->all[i];

		if (worker->stuck_in && worker->stuck_in->is_done)
			g_clear_pointer(&worker->stuck_in, job_unref);
		if (!worker->stuck_in)
			workers->active = i;
	}
	if (workers->active == workers->count)
		add_worker(workers, workers->all[0]->unwinder ? unwinder_new() : NULL);
	for (unsigned i = 0; i < workers->count; i++)
		for (struct job *job;
		     i != workers->active && (job = queue_pop(workers->all[i]->jobs, 0));)
			give(workers, job, QUEUE_EXCEED);
	/* A stand-in that is no longer needed may hold files open. It frees itself. */
	for (struct job_worker *last; workers->count > workers->active + 1 &&
				      !(last = workers->all[workers->count - 1])->stuck_in;
	     workers->count--)
		queue_free(last->jobs);
}

void workers_note_remapped(struct workers *workers, pid_t pid)
{
	assert_owner(workers);
	for (unsigned i = 1; i < workers->count; i++)
		unwinder_forget(workers->all[i]->unwinder, pid);
}

struct forget_job {
	struct job job;
	struct unwinder *unwinder;
	pid_t pid;
};

static void clear_forget_job(struct job *job)
{
	struct forget_job *forget = (struct forget_job *)job;

	unwinder_forget(forget->unwinder, forget->pid);
}

void workers_forget(struct workers *workers, pid_t pid)
{
	/* It acts as it is released, whether that is in its turn or because the queue is full. */
	struct forget_job *forget = job_new(
		sizeof(*forget), &(struct job){ .clear = clear_forget_job, .is_abandoned = true });

	forget->unwinder = workers->all[0]->unwinder;
	forget->pid = pid;
	queue_push(workers->all[0]->jobs, forget, 1, QUEUE_REFUSE);
}
