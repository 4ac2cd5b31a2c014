/* A request needs a lock whose holder needs a second lock, whose holder sleeps. */
#include "../stage.h"

#define CONTENDED 2 /* the word of a glibc mutex that has a waiter */

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static sem_t begin, inner_held, outer_held;

PROBED void hold_and_sleep(void)
{
	pthread_mutex_lock(&inner);
	sem_post(&inner_held);
	/* On a busy machine, the request could otherwise come too late to wait at all. */
	while (__atomic_load_n(&outer.__data.__lock, __ATOMIC_RELAXED) != CONTENDED)
		nap(MS);
	nap(60 * MS);
	pthread_mutex_unlock(&inner);
}

/* The decoy: it holds the lock that the request wants, and uses the most CPU. */
PROBED void hold_and_wait(void)
{
	pthread_mutex_lock(&outer);
	sem_post(&outer_held);
	pthread_mutex_lock(&inner);
	burn(2 * MS);
	pthread_mutex_unlock(&inner);
	pthread_mutex_unlock(&outer);
}

static void *sleeper(void *unused)
{
	while (!sem_wait(&begin))
		hold_and_sleep();
	return unused;
}

static void *middle(void *unused)
{
	while (!sem_wait(&inner_held))
		hold_and_wait();
	return unused;
}

PROBED void request(void)
{
	pthread_mutex_lock(&outer);
	pthread_mutex_unlock(&outer);
}

int main(void)
{
	sem_init(&begin, 0, 0);
	sem_init(&inner_held, 0, 0);
	sem_init(&outer_held, 0, 0);
	spawn("sleeper", sleeper, NULL);
	spawn("middle", middle, NULL);
	await_cue();
	for (int i = 0; i < 20; i++) {
		sem_post(&begin);
		sem_wait(&outer_held);
		request();
	}
}
