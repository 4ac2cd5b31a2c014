/*
 * Request i waits for four workers, of which worker i % 4 sleeps. The decoys use more CPU. With an
 * argument, the workers are made for each request and joined in order; otherwise they are a pool.
 */
#include "../stage.h"

#define WORKERS 4

static const char *const names[WORKERS] = { "worker0", "worker1", "worker2", "worker3" };
static sem_t begin[WORKERS], done;
static _Atomic int slow, remaining;

PROBED void work(intptr_t worker)
{
	if (worker == slow)
		nap(80 * MS);
	else
		burn(3 * MS);
}

static void *work_once(void *worker)
{
	work((intptr_t)worker);
	return NULL;
}

static void *work_in_pool(void *worker)
{
	while (!sem_wait(&begin[(intptr_t)worker])) {
		work((intptr_t)worker);
		if (!--remaining)
			sem_post(&done);
	}
	return NULL;
}

PROBED void request(int pooled)
{
	pthread_t threads[WORKERS];

	remaining = WORKERS;
	for (intptr_t i = 0; i < WORKERS; i++)
		if (pooled)
			sem_post(&begin[i]);
		else
			threads[i] = spawn(names[i], work_once, (void *)i);
	if (pooled)
		sem_wait(&done);
	for (int i = 0; i < WORKERS && !pooled; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	int pooled = argc < 2 || !*argv[1];

	sem_init(&done, 0, 0);
	for (intptr_t i = 0; i < WORKERS && pooled; i++) {
		sem_init(&begin[i], 0, 0);
		spawn(names[i], work_in_pool, (void *)i);
	}
	await_cue();
	for (int i = 0; i < 20; i++) {
		slow = i % WORKERS;
		request(pooled);
	}
}
