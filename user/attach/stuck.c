#include "attach/stuck.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compare.h"

/* A map is locked for moments all the time, and for tens of milliseconds by a large fork. */
#define N_LOOKS 5
#define BETWEEN_LOOKS (10 * MILLISECOND)
/* A look visits every task on the host. */
#define ALL_CLEAR_FOR (100 * MILLISECOND)
#define MAX_LOCKED_TASKS 256

struct stuck_finder {
	int iterator; /* the link, which the kernel side owns; or -1 */
	_Atomic nanos_t clear_at;
};

struct stuck_finder *stuck_finder_new(struct kernel *kernel, bool force)
{
	struct stuck_finder *finder = g_new0(struct stuck_finder, 1);

	finder->iterator = force ? -1 : kernel->locked_tasks_fd;
	return finder;
}

void stuck_finder_free(struct stuck_finder *finder)
{
	g_free(finder);
}

/* Returns how many. It allocates nothing, since it also runs after a fork. */
static size_t list_locked(int iterator, struct locked_task tasks[MAX_LOCKED_TASKS])
{
	int fd = bpf_iter_create(iterator);
	size_t size = 0;

	for (ssize_t n = 1; fd >= 0 && (n > 0 || (n < 0 && (errno == EAGAIN || errno == EINTR)));) {
		n = read(fd, (char *)tasks + size, MAX_LOCKED_TASKS * sizeof(*tasks) - size);
		size += MAX(n, 0);
	}
	if (fd >= 0)
		close(fd);
	return size / sizeof(*tasks);
}

/* Keeps those that have not run since and whose map is locked again, and returns how many. */
static size_t keep_still_locked(int iterator, struct locked_task *tasks, size_t n_tasks)
{
	struct locked_task now[MAX_LOCKED_TASKS];
	size_t n_now = list_locked(iterator, now), n_kept = 0;

	for (size_t i = 0; i < n_now; i++)
		for (size_t j = n_kept; j < n_tasks; j++)
			if (now[i].tid == tasks[j].tid && now[i].switches == tasks[j].switches) {
				tasks[j] = tasks[n_kept];
				tasks[n_kept++] = now[i];
				break;
			}
	return n_kept;
}

GArray *stuck_find(struct stuck_finder *finder)
{
	GArray *stuck = g_array_new(false, false, sizeof(struct locked_task));
	struct locked_task tasks[MAX_LOCKED_TASKS];

	if (finder->iterator < 0 || clock_now() - finder->clear_at < ALL_CLEAR_FOR)
		return stuck;

	size_t n_tasks = list_locked(finder->iterator, tasks);

	for (int look = 1; n_tasks && look < N_LOOKS; look++) {
		g_usleep(BETWEEN_LOOKS / MICROSECOND);
		n_tasks = keep_still_locked(finder->iterator, tasks, n_tasks);
	}
	if (!n_tasks)
		finder->clear_at = clock_now();
	return g_array_append_vals(stuck, tasks, n_tasks);
}

struct file_reach stuck_reach_of(const struct binary *binary)
{
	return (struct file_reach){ binary_inode(binary),
				    binary_soname(binary) || strstr(binary_name(binary), ".so") };
}

const struct locked_task *stuck_blocker(const GArray *stuck, struct file_reach file)
{
	array_each(const struct locked_task, task, stuck)
		if (task->is_traced || task->program_inode == file.inode || file.is_library)
			return task;
	return NULL;
}

static int compare_descriptors(const void *a, const void *b)
{
	return ORDER(*(const int *)a, *(const int *)b);
}

G_NORETURN static void keep_until_free(int iterator, const GArray *stuck, const GArray *fds)
{
	int next = 0;

	array_each(const int, fd, fds) {
		if (*fd > next)
			close_range(next, *fd - 1, 0);
		next = *fd + 1;
	}
	close_range(next, ~0U, 0);
	prctl(PR_SET_NAME, "waitspan-links");
	for (size_t n_stuck = stuck->len; n_stuck;) {
		nanosleep(&(struct timespec){ .tv_nsec = 200 * MILLISECOND }, NULL);
		n_stuck = keep_still_locked(iterator, (void *)stuck->data, n_stuck);
	}
	_exit(0);
}

static _Atomic bool has_kept_links;

bool stuck_has_kept_links(void)
{
	return has_kept_links;
}

void stuck_keep_links(struct stuck_finder *finder, const GArray *stuck, GArray *fds)
{
	g_autoptr(GArray) kept = g_array_copy(fds);
	sigset_t all;

	has_kept_links = true;
	g_array_append_val(kept, finder->iterator);
	g_array_sort(kept, compare_descriptors);

	/* Twice, so that it is nobody's child and outside the terminal's reach. */
	pid_t child = fork();

	if (child) {
		if (child > 0)
			TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
		return;
	}
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	if (!fork())
		keep_until_free(finder->iterator, stuck, kept);
	_exit(0);
}
