/*
 * wakers LOG MODE: "writer" calls are woken more than once, and only the last time counts.
 *
 * timed    They wait for "loader" 100 ms at a time. It takes as long as the stall is planted.
 * signal   They wait for "loader", which takes 500 ms, and "ticker" signals them every 60 ms.
 * join     They give a job each to "quick" (200 ms) and "slow" (250 ms), and wait in that order.
 *
 * Beside them, "reader" calls are healthy.
 */
#include <signal.h>

#include "calls.h"

#define MAX_WAITERS 1024

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t loaded = PTHREAD_COND_INITIALIZER;
static bool loading, timed;
static long loads_done;
static _Atomic pid_t waiters[MAX_WAITERS];

static void look_up(void)
{
	burn(MS / 10);
}

static void *load(void *unused)
{
	for (;;) {
		nap_until_planted();
		pthread_mutex_lock(&lock);
		loading = true;
		pthread_mutex_unlock(&lock);
		if (timed)
			nap_until_released();
		else
			nap(500 * MS);
		pthread_mutex_lock(&lock);
		loading = false;
		loads_done++;
		pthread_mutex_unlock(&lock);
		pthread_cond_broadcast(&loaded);
	}
	return unused;
}

static void await_load(void)
{
	static atomic_uint turn;
	_Atomic pid_t *slot = &waiters[turn++ % MAX_WAITERS];

	*slot = gettid();
	pthread_mutex_lock(&lock);
	for (long seen = loads_done; loading && seen == loads_done;) {
		int64_t until = clock_ns(CLOCK_REALTIME) + 100 * MS;
		struct timespec deadline = { until / (1000 * MS), until % (1000 * MS) };

		if (timed)
			pthread_cond_timedwait(&loaded, &lock, &deadline);
		else
			pthread_cond_wait(&loaded, &lock);
	}
	pthread_mutex_unlock(&lock);
	*slot = 0;
}

static void on_tick(int signal)
{
	(void)signal;
}

static void *tick(void *unused)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	for (;;) {
		nap(60 * MS);
		for (int i = 0; i < MAX_WAITERS; i++) {
			pid_t waiter = waiters[i];

			if (waiter)
				tgkill(getpid(), waiter, SIGUSR1);
		}
	}
	return unused;
}

/* Workers whose queue is a pipe. A job is the semaphore to post when it is done. */
static struct pool {
	const char *name;
	int64_t job_time;
	int queue[2];
} pools[] = { { .name = "quick", .job_time = 200 * MS }, { .name = "slow", .job_time = 250 * MS } };

static void *work(void *argument)
{
	const struct pool *pool = argument;
	void *done;

	while (read(pool->queue[0], &done, sizeof(done)) == sizeof(done)) {
		nap(planted ? pool->job_time : pool->job_time / 100);
		sem_post(done);
	}
	return NULL;
}

static void fork_and_join(void)
{
	sem_t done[2];

	for (int i = 0; i < 2; i++) {
		void *job = &done[i];

		sem_init(job, 0, 0);
		must(write(pools[i].queue[1], &job, sizeof(job)) == sizeof(job), "write");
	}
	for (int i = 0; i < 2; i++)
		sem_wait(&done[i]);
}

int main(int argc, char **argv)
{
	must(argc == 3, "usage");
	open_call_log(argv[1]);
	if (!strcmp(argv[2], "join")) {
		for (struct pool *pool = pools; pool < pools + 2; pool++) {
			must(!pipe(pool->queue), "pipe");
			for (int i = 0; i < 4; i++)
				spawn(pool->name, work, pool);
		}
	} else {
		timed = !strcmp(argv[2], "timed");
		spawn("loader", load, NULL);
		if (!timed)
			spawn("ticker", tick, NULL);
	}
	offer("writer", 10, strcmp(argv[2], "join") ? await_load : fork_and_join);
	offer("reader", 50, look_up);
	return follow_cues();
}
