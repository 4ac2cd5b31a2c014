/*
 * storm pool|threads|forks WIDTH: serves requests WIDTH at a time, on threads that last, on a new
 * thread each, or in a new process each. Each line of input is a number of requests, a multiple of
 * WIDTH; after them it prints the sum of all results so far. Request N gives 3N + 3, in 3 steps.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define STACK_BYTES (128 << 10)

static struct {
	atomic_long next, sum;
} *shared;
static pthread_barrier_t barrier;
static pthread_attr_t small_stack;
static int width;

__attribute__((noipa)) long step(long id, long number)
{
	if (number == 1)
		usleep(200);
	return id + number;
}

__attribute__((noipa)) long request(long id)
{
	return step(id, 0) + step(id, 1) + step(id, 2);
}

static void *serve_one(void *unused)
{
	shared->sum += request(shared->next++);
	return unused;
}

static void *serve_for_ever(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&barrier);
		serve_one(unused);
		pthread_barrier_wait(&barrier);
	}
}

static pthread_t start_thread(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, &small_stack, function, NULL))
		abort();
	return thread;
}

static void pool_round(void)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
}

static void threads_round(void)
{
	pthread_t threads[width];

	for (int i = 0; i < width; i++)
		threads[i] = start_thread(serve_one);
	for (int i = 0; i < width; i++)
		pthread_join(threads[i], NULL);
}

static void forks_round(void)
{
	int status;

	for (int i = 0; i < width; i++)
		if (!fork())
			_exit(serve_one(NULL) != NULL);
	for (int i = 0; i < width; i++)
		if (wait(&status) < 0 || status)
			abort();
}

int main(int argc, char **argv)
{
	long count;

	if (argc != 3)
		return 2;
	void (*round)(void) = !strcmp(argv[1], "pool")    ? pool_round
			      : !strcmp(argv[1], "forks") ? forks_round
							  : threads_round;

	width = atoi(argv[2]);
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	pthread_attr_init(&small_stack);
	pthread_attr_setstacksize(&small_stack, STACK_BYTES);
	pthread_barrier_init(&barrier, NULL, width + 1);
	for (int i = 0; round == pool_round && i < width; i++)
		start_thread(serve_for_ever);
	while (scanf("%ld", &count) == 1) {
		for (; count > 0; count -= width)
			round();
		printf("%ld\n", (long)shared->sum);
		fflush(stdout);
	}
	return 0;
}
