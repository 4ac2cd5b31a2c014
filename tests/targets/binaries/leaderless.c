/*
 * leaderless [late [FILE]]: each round is one request on a thread of its own, which starts the next
 * and exits. The main thread exits at once or, if late, after playing the first round. With FILE,
 * each thread plays on until it finds that file, which it removes.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "rounds.h"

static const char *leave_file;

static KEPT int request(void)
{
	return usleep(20000) + 1;
}

static void *play(void *predecessor)
{
	pthread_t next;

	if (predecessor)
		pthread_join((pthread_t)predecessor, NULL);
	do {
		if (!next_round())
			exit(0);
		printf("%d\n", request());
	} while (leave_file && unlink(leave_file));
	pthread_create(&next, NULL, play, (void *)pthread_self());
	pthread_exit(NULL);
}

int main(int argc, char **argv)
{
	pthread_t first;

	leave_file = argc > 2 ? argv[2] : NULL;
	if (argc > 1)
		play(NULL);
	pthread_create(&first, NULL, play, (void *)pthread_self());
	pthread_exit(NULL);
}
