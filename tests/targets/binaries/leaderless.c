/*
 * leaderless [late]: each round is one request on a thread of its own, which starts the next and
 * exits. The main thread exits at once or, if late, after playing the first round.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "rounds.h"

static KEPT int request(void)
{
	return usleep(20000) + 1;
}

static void *play(void *predecessor)
{
	pthread_t next;

	if (predecessor)
		pthread_join((pthread_t)predecessor, NULL);
	if (!next_round())
		exit(0);
	printf("%d\n", request());
	pthread_create(&next, NULL, play, (void *)pthread_self());
	pthread_exit(NULL);
}

int main(int argc, char **argv __attribute__((unused)))
{
	pthread_t first;

	if (argc > 1)
		play(NULL);
	pthread_create(&first, NULL, play, (void *)pthread_self());
	pthread_exit(NULL);
}
