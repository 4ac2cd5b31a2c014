/* Transactions wait in a batch, which one thread flushes and another then acknowledges. */
#include "../stage.h"

#define BATCH 5

static int transactions[BATCH];
static sem_t gathered, flushed, acknowledged;

PROBED void begin(int *transaction)
{
	++*transaction;
}

PROBED void flush_batch(void)
{
	nap(40 * MS);
}

PROBED void acknowledge(int *transaction)
{
	--*transaction;
}

static void *flusher(void *unused)
{
	while (!sem_wait(&gathered)) {
		flush_batch();
		sem_post(&flushed);
	}
	return unused;
}

static void *finisher(void *unused)
{
	while (!sem_wait(&flushed)) {
		for (int i = 0; i < BATCH; i++)
			acknowledge(&transactions[i]);
		sem_post(&acknowledged);
	}
	return unused;
}

int main(void)
{
	sem_init(&gathered, 0, 0);
	sem_init(&flushed, 0, 0);
	sem_init(&acknowledged, 0, 0);
	spawn("flusher", flusher, NULL);
	spawn("finisher", finisher, NULL);
	await_cue();
	for (int round = 0; round < 4; round++) {
		for (int i = 0; i < BATCH; i++)
			begin(&transactions[i]);
		sem_post(&gathered);
		sem_wait(&acknowledged);
	}
}
