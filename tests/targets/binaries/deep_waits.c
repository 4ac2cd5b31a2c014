/* Waits and spins far below its request, in functions that no probe names. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

#include "rounds.h"

static sem_t asked, answered;
static volatile long sink;
static bool dies; /* in its first request, when given any argument */

#define LEVEL(name, inner)              \
	static KEPT void name(void)     \
	{                               \
		volatile char room[96]; \
                                        \
		room[0] = 1;            \
		inner;                  \
		sink += room[0];        \
	}

static long cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static KEPT void compress_block(void)
{
	for (long end = cpu_milliseconds() + 150; cpu_milliseconds() < end;) {
		for (int i = 0; i < 1000000; i++)
			sink += i;
	}
}

LEVEL(throttle, usleep(60000))
LEVEL(publish, sem_post(&answered))
LEVEL(flush_table, (throttle(), publish()))
LEVEL(await_flush, (sem_post(&asked), sem_wait(&answered)))
LEVEL(make_room, (await_flush(), dies ? _exit(1) : (void)0))
LEVEL(write_request, make_room())
LEVEL(compress_request, compress_block())

static void *flusher(void *unused)
{
	while (sem_wait(&asked) == 0)
		flush_table();
	return unused;
}

int main(int argc, char **argv __attribute__((unused)))
{
	pthread_t thread;

	dies = argc > 1;
	sem_init(&asked, 0, 0);
	sem_init(&answered, 0, 0);
	pthread_create(&thread, NULL, flusher, NULL);
	while (next_round()) {
		write_request();
		compress_request();
	}
	return 0;
}
