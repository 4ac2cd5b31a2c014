/*
 * A pipeline whose pace is set by one thread in `bottleneck`. The stage before it, `decoy`, takes
 * twice the time and more of the CPU, but has six threads. A poller takes no part.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DECOYS 6
#define QUEUE 8
#define ITEM_MICROSECONDS 20000

static sem_t room, ready, done;

__attribute__((noinline)) void decoy(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 2000000);
	usleep(2 * ITEM_MICROSECONDS);
	__asm__ volatile(""); /* no tail call */
}

__attribute__((noinline)) void bottleneck(void)
{
	usleep(ITEM_MICROSECONDS);
	__asm__ volatile(""); /* no tail call */
}

static void *produce(void *unused)
{
	while (!sem_wait(&room)) {
		decoy();
		sem_post(&ready);
	}
	return unused;
}

static void *consume(void *unused)
{
	while (!sem_wait(&ready)) {
		bottleneck();
		sem_post(&room);
		sem_post(&done);
	}
	return unused;
}

static void *poll_idly(void *unused)
{
	while (!usleep(50000))
		continue;
	return unused;
}

static void start(void *(*run)(void *), const char *name)
{
	pthread_t thread;

	pthread_create(&thread, NULL, run, NULL);
	pthread_setname_np(thread, name);
}

int main(void)
{
	sem_init(&room, 0, QUEUE);
	sem_init(&ready, 0, 0);
	sem_init(&done, 0, 0);
	for (int i = 0; i < DECOYS; i++)
		start(produce, "producer");
	start(consume, "=consumer,\"1\"");
	start(poll_idly, "poller");
	for (int items = 0; !sem_wait(&done); items++)
		if (items == 2 * QUEUE && (puts("ready") < 0 || fflush(stdout)))
			return 1;
	return 1;
}
