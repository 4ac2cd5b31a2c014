/*
 * Serves about 15,000 quick requests a second, for four shelves in turn. Each line of input plants
 * something, and is answered with the times at which that began and ended:
 *
 * nap:    one request, for shelf 2, sleeps 300 ms
 * lock:   a thread keeps the requests' lock for 800 ms, and computes
 * race:   one request waits for two helpers, of which one sleeps 600 ms and one computes for 300
 * spared: the same request, with no sleep
 */
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "stage.h"

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER;
static void (*_Atomic surprise)(void);
static bool is_spared;

static void timed(void (*stall)(void))
{
	int64_t start = clock_ns(CLOCK_REALTIME);

	stall();
	printf("%ld %ld\n", start, clock_ns(CLOCK_REALTIME));
	fflush(stdout);
}

static PROBED void doze(void)
{
	nap(300 * MS);
}

static PROBED void count_stock(void)
{
	pthread_mutex_lock(&stock);
	burn(800 * MS);
	pthread_mutex_unlock(&stock);
}

static PROBED void *branch_that_sleeps(void *unused)
{
	nap(is_spared ? 0 : 600 * MS);
	return unused;
}

static PROBED void *branch_that_computes(void *unused)
{
	for (int64_t until = clock_ns(CLOCK_MONOTONIC) + 300 * MS;
	     clock_ns(CLOCK_MONOTONIC) < until;)
		;
	return unused;
}

static void race(void)
{
	pthread_t slow = spawn("sleeper", branch_that_sleeps, NULL);
	pthread_t quick = spawn("counter", branch_that_computes, NULL);

	pthread_join(slow, NULL);
	pthread_join(quick, NULL);
}

PROBED void fetch(long shelf, long ticket)
{
	pthread_mutex_lock(&stock);
	pthread_mutex_unlock(&stock);
	if (shelf == 2 && ticket && surprise)
		timed(atomic_exchange(&surprise, NULL));
}

static void *serve(void *unused)
{
	for (long ticket = 0;; ticket++) {
		fetch(ticket % 4, ticket);
		if (!(ticket % 16))
			nap(MS);
	}
	return unused;
}

int main(void)
{
	char line[16];

	spawn("clerk", serve, NULL);
	prctl(PR_SET_NAME, "auditor");
	while (fgets(line, sizeof(line), stdin)) {
		is_spared = !strcmp(line, "spared\n");
		if (!strcmp(line, "lock\n"))
			timed(count_stock);
		else
			surprise = strcmp(line, "nap\n") ? race : doze;
	}
	return 0;
}
