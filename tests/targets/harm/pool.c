/*
 * pool THREADS CALLS [turns]: after its cue, each thread serves requests of CALLS calls of tiny(),
 * with "turns" under one lock. Each further line prints how many are done and the CPU time used. A
 * line "calm" makes the requests few and light.
 */
#include <stdatomic.h>
#include <string.h>

#include "../stage.h"

static pthread_barrier_t start;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static atomic_long done, calls;
static atomic_int is_calm;
static int takes_turns;

PROBED long tiny(long number)
{
	volatile long sum = number;

	for (int i = 0; i < 40; i++)
		sum += i;
	return sum;
}

PROBED void request(void)
{
	for (long i = 0; i < calls; i++)
		tiny(i);
	done++;
}

static void *serve(void *unused)
{
	pthread_barrier_wait(&start);
	for (;;) {
		if (takes_turns)
			pthread_mutex_lock(&turn);
		request();
		if (takes_turns)
			pthread_mutex_unlock(&turn);
		if (is_calm)
			nap(50 * MS);
	}
	return unused;
}

int main(int argc, char **argv)
{
	char line[16];

	must(argc > 2, "usage");
	calls = atol(argv[2]);
	takes_turns = argc > 3;
	pthread_barrier_init(&start, NULL, atoi(argv[1]) + 1);
	for (int i = atoi(argv[1]); i; i--)
		spawn("worker", serve, NULL);
	await_cue();
	pthread_barrier_wait(&start);
	while (fgets(line, sizeof(line), stdin)) {
		if (!strcmp(line, "calm\n")) {
			is_calm = 1;
			calls = 1;
		}
		printf("%ld %ld\n", (long)done, (long)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
		fflush(stdout);
	}
	return 0;
}
