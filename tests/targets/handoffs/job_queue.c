/*
 * One worker serves a queue. Each round submits eight jobs at once, at the same eight addresses.
 * With an argument, the third job blocks for ever on a pipe.
 */
#include "../stage.h"

#define JOBS 8
#define ROUNDS 5

struct job {
	uint32_t number;
	uint32_t place;
	const char *label;
};

static struct job jobs[JOBS];
static sem_t queued, finished;
static int hangs, silent[2];

PROBED void submit(struct job *job)
{
	job->place++;
}

PROBED void execute(struct job *job)
{
	char byte;

	if (hangs && job->number == 2)
		must(read(silent[0], &byte, 1) == 1, "read");
	nap(10 * MS);
}

PROBED void complete(struct job *job)
{
	job->place--;
	sem_post(&finished);
}

static void *worker(void *unused)
{
	for (int next = 0; !sem_wait(&queued); next = (next + 1) % JOBS) {
		execute(&jobs[next]);
		complete(&jobs[next]);
	}
	return unused;
}

int main(int argc, char **argv)
{
	hangs = argc > 1 && *argv[1];
	must(!pipe(silent), "pipe");
	sem_init(&queued, 0, 0);
	sem_init(&finished, 0, 0);
	spawn("worker", worker, NULL);
	await_cue();
	for (uint32_t number = 0; number < ROUNDS * JOBS; number += JOBS) {
		for (uint32_t i = 0; i < JOBS; i++) {
			jobs[i] = (struct job){ number + i, 0, i % 2 ? "odd" : (const char *)8 };
			submit(&jobs[i]);
		}
		for (int i = 0; i < JOBS; i++)
			sem_post(&queued);
		for (int i = 0; i < JOBS; i++)
			sem_wait(&finished);
	}
}
