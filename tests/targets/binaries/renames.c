/* Each round, a worker takes the name of each of three jobs in turn, and then its own again. */
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "rounds.h"

static KEPT int handle(void)
{
	return usleep(10000) + 1;
}

static void *work(void *unused)
{
	static const char *const jobs[] = { "backup", "compact", "scrub" };

	while (prctl(PR_SET_NAME, "idle"), next_round()) {
		for (int i = 0; i < 3; i++) {
			prctl(PR_SET_NAME, jobs[i]);
			handle();
		}
	}
	return unused;
}

int main(void)
{
	pthread_t worker;

	return pthread_create(&worker, NULL, work, NULL) || pthread_join(worker, NULL);
}
