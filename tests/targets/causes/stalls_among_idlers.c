/* One thread is held up at a lock now and then. The decoys wait far longer, for work. */
#include <poll.h>

#include "../stage.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t work, held;

static void *idle_on_semaphore(void *unused)
{
	while (!sem_wait(&work))
		;
	return unused;
}

static void *idle_in_poll(void *unused)
{
	while (!poll(NULL, 0, 300))
		;
	return unused;
}

PROBED void *take_lock(void *unused)
{
	while (!sem_wait(&held)) {
		pthread_mutex_lock(&lock);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

PROBED void hold_lock(void)
{
	pthread_mutex_lock(&lock);
	sem_post(&held);
	nap(100 * MS);
	pthread_mutex_unlock(&lock);
}

int main(void)
{
	sem_init(&work, 0, 0);
	sem_init(&held, 0, 0);
	spawn("idler", idle_on_semaphore, NULL);
	spawn("poller", idle_in_poll, NULL);
	spawn("victim", take_lock, NULL);
	await_cue();
	for (int i = 0; i < 5; i++) {
		hold_lock();
		nap(100 * MS);
		if (i % 2)
			sem_post(&work);
	}
}
