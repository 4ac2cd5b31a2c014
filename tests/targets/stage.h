/* What the programs with a planted cause share. Each says "ready", and starts on a line of input.
 */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A function that stays a function, under its own name, and makes no tail call. */
#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define MS 1000000L

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline void nap(int64_t duration)
{
	nanosleep(&(struct timespec){ duration / (1000 * MS), duration % (1000 * MS) }, NULL);
}

/* Uses this much CPU time, however long that takes. */
static inline void burn(int64_t duration)
{
	int64_t until = clock_ns(CLOCK_THREAD_CPUTIME_ID) + duration;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < until)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static inline void must(int succeeded, const char *what)
{
	if (!succeeded) {
		perror(what);
		exit(1);
	}
}

static inline pthread_t spawn(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;

	must(!pthread_create(&thread, NULL, run, argument), "pthread_create");
	pthread_setname_np(thread, name);
	return thread;
}

/* Threads made after this share the one CPU too. */
static inline void pin_to_this_cpu(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	must(!sched_setaffinity(0, sizeof(one), &one), "sched_setaffinity");
}

static inline void *spin(void *unused)
{
	for (;;)
		burn(MS);
	return unused;
}

static inline void await_cue(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}
