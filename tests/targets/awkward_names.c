/*
 * awkward_names FILE: a request waits for a worker, and both have names that try to be markup.
 * Each line of input is "REQUESTS ROUNDS MICROSECONDS": in each round the worker sleeps that long,
 * and after a sleep of 10 ms or more it syncs FILE. Prints "done" after each line.
 */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static sem_t asked, answered;
static int file, rounds, pause_us;

void chore(void) __asm__("\"chore</script><b>&'\"");

__attribute__((noinline)) void chore(void)
{
	usleep(pause_us);
	if (pause_us >= 10000 && write(file, "x", 1) == 1)
		fdatasync(file);
	sem_post(&answered);
}

static void *worker(void *unused)
{
	pthread_setname_np(pthread_self(), "<b>\033[41m</svg>");
	while (!sem_wait(&asked))
		chore();
	return unused;
}

__attribute__((noinline)) void request(void)
{
	for (int i = 0; i < rounds; i++) {
		sem_post(&asked);
		sem_wait(&answered);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;
	int requests;

	file = argc > 1 ? open(argv[1], O_WRONLY | O_CREAT, 0600) : -1;
	if (file < 0 || sem_init(&asked, 0, 0) || sem_init(&answered, 0, 0) ||
	    pthread_create(&thread, NULL, worker, NULL))
		return 1;
	while (scanf("%d %d %d", &requests, &rounds, &pause_us) == 3) {
		while (requests--)
			request();
		puts("done");
		fflush(stdout);
	}
	return 0;
}
