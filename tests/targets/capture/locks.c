/*
 * locks FILE [ns]: says "ready". At a line of input, threads block on every kind of lock, each
 * named for it, and it says "blocked". At the next, "holder" hands one mutex on to "heir". With
 * "ns", all this happens in a PID namespace of its own.
 *
 * locks FILE flock|BYTE: holds that lock on the file, under the name "owns_flock" or "owns_BYTE".
 */
#include <fcntl.h>
#include <glob.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t plain, robust, inheriting, handed, own, orphaned, guard;
static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t adaptive = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static pthread_rwlock_t written, shared;
static pthread_mutex_t *between_processes;
static pthread_t holder;
static sem_t hand_on;
static const char *path;

/* After each futex comes the holder's id, just where a mutex would have it. */
static struct {
	pthread_cond_t condition;
	int ids[4];
} decoy;
static _Alignas(8) int bare_futex[16] = { 2 };

static void lock_byte(int fd, int command, off_t byte)
{
	fcntl(fd, command, &(struct flock){ .l_type = F_WRLCK, .l_start = byte, .l_len = 1 });
}

static void hold(void)
{
	pthread_mutex_lock(&plain);
	pthread_mutex_lock(&recursive);
	pthread_mutex_lock(&adaptive);
	pthread_mutex_lock(&robust);
	pthread_mutex_lock(&inheriting);
	pthread_mutex_lock(&handed);
	pthread_rwlock_wrlock(&written);
	pthread_rwlock_rdlock(&shared);
	for (int i = 0; i < 4; i++)
		decoy.ids[i] = bare_futex[2 + i] = gettid();
	sem_wait(&hand_on);
	pthread_mutex_unlock(&handed);
}

static void wait_on_condition(void)
{
	pthread_mutex_lock(&guard);
	pthread_cond_wait(&decoy.condition, &guard);
}

static void time_out(void)
{
	struct timespec deadline;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec++;
	pthread_mutex_timedlock(&plain, &deadline);
}

#define IS(text) (!strcmp(name, text))

static void *play(void *name)
{
	int fd = open(path, O_RDWR);

	prctl(PR_SET_NAME, name);
	if (IS("holder"))
		hold();
	else if (IS("on_mutex") || IS("signalled"))
		pthread_mutex_lock(&plain);
	else if (IS("on_recursive") || IS("on_adaptive"))
		pthread_mutex_lock(IS("on_recursive") ? &recursive : &adaptive);
	else if (IS("on_shared"))
		pthread_mutex_lock(between_processes);
	else if (IS("on_robust"))
		pthread_mutex_lock(&robust);
	else if (IS("on_pi"))
		pthread_mutex_lock(&inheriting);
	else if (IS("heir") || IS("next_in_line"))
		pthread_mutex_lock(&handed);
	else if (IS("on_orphan") || IS("leaver"))
		pthread_mutex_lock(&orphaned);
	else if (IS("on_itself") && !pthread_mutex_lock(&own))
		pthread_mutex_lock(&own);
	else if (IS("reader"))
		pthread_rwlock_rdlock(&written);
	else if (IS("writer"))
		pthread_rwlock_wrlock(&written);
	else if (IS("on_readers"))
		pthread_rwlock_wrlock(&shared);
	else if (IS("joiner"))
		pthread_join(holder, NULL);
	else if (IS("on_condition"))
		wait_on_condition();
	else if (IS("on_bare_futex"))
		syscall(SYS_futex, bare_futex, FUTEX_WAIT_PRIVATE, 2, NULL);
	else if (IS("on_flock") || IS("behind_flock"))
		flock(fd, LOCK_EX);
	else if (IS("on_byte_1") || IS("on_byte_5"))
		lock_byte(fd, IS("on_byte_1") ? F_SETLKW : F_OFD_SETLKW, IS("on_byte_1") ? 1 : 5);
	else if (IS("timed"))
		time_out();
	while (!IS("leaver"))
		pause();
	return NULL;
}

/* The main thread, which asks, is the one that runs. */
static void await_sleepers(void)
{
	for (int awake = 0; awake != 1; usleep(1000)) {
		glob_t tasks;

		awake = 0;
		glob("/proc/self/task/*/stat", 0, NULL, &tasks);
		for (size_t i = 0; i < tasks.gl_pathc; i++) {
			char text[64] = "";
			int fd = open(tasks.gl_pathv[i], O_RDONLY);

			awake += read(fd, text, sizeof(text) - 1) > 0 && !strstr(text, ") S ");
			close(fd);
		}
		globfree(&tasks);
	}
}

static pthread_t start(const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, play, (void *)name);
	await_sleepers();
	return thread;
}

static void ignore(int number)
{
	(void)number;
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
	if (getchar() == EOF)
		_exit(0);
}

static void own_file_lock(const char *which)
{
	char name[16];

	snprintf(name, sizeof(name), "owns_%s", which);
	prctl(PR_SET_NAME, name);
	if (!strcmp(which, "flock"))
		flock(open(path, O_RDWR), LOCK_EX);
	else
		lock_byte(open(path, O_RDWR), F_SETLKW, strtol(which, NULL, 10));
	for (;;)
		say("ready");
}

static void have_child_lock(void)
{
	pthread_mutexattr_t attributes;
	int locked[2];

	between_processes = mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutex_init(between_processes, &attributes);
	if (pipe(locked))
		exit(1);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		prctl(PR_SET_NAME, "child");
		pthread_mutex_lock(between_processes);
		close(locked[1]);
		for (;;)
			pause();
	}
	close(locked[1]);
	if (read(locked[0], &(char){ 0 }, 1))
		exit(1);
}

int main(int argc, char **argv)
{
	static const char *const waiters[] = {
		"on_mutex",      "on_shared", "on_recursive", "on_adaptive", "on_robust",
		"on_pi",         "heir",      "next_in_line", "on_orphan",   "on_itself",
		"reader",        "writer",    "on_readers",   "joiner",      "on_condition",
		"on_bare_futex", "on_flock",  "behind_flock", "on_byte_1",   "on_byte_5",
		"timed",
	};
	pthread_mutexattr_t attributes[2];

	path = argv[1];
	if (argc > 2 && strcmp(argv[2], "ns") != 0)
		own_file_lock(argv[2]);
	if (argc > 2 && unshare(CLONE_NEWPID))
		return 1;
	if (argc > 2 && fork())
		return wait(NULL) < 0;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	have_child_lock();
	signal(SIGUSR1, ignore);
	sem_init(&hand_on, 0, 0);
	for (int i = 0; i < 2; i++)
		pthread_mutexattr_init(&attributes[i]);
	pthread_mutexattr_setrobust(&attributes[0], PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes[0]);
	pthread_mutexattr_setprotocol(&attributes[1], PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&inheriting, &attributes[1]);
	say("ready");

	holder = start("holder");
	pthread_join(start("leaver"), NULL);
	for (size_t i = 0; i < sizeof(waiters) / sizeof(*waiters); i++)
		start(waiters[i]);
	pthread_kill(start("signalled"), SIGUSR1);
	await_sleepers();
	say("blocked");

	sem_post(&hand_on);
	for (;;)
		say("handed");
}
