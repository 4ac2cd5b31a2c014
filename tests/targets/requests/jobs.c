/*
 * Does one job for each line of input, and answers "done":
 *   a, b  hands on the value 77, or merely returns it, and lets another thread consume that value
 *   e, s  begins a request, and reaches its end or skips it
 *   m     makes 40 requests of 100 marks each, and exits
 *   d     takes a lock that another thread never gives back
 */
#include "../stage.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, finished;
static volatile long sum;

PROBED long make(long kind)
{
	sum += kind;
	return 77;
}

PROBED void consume(long job)
{
	sum += job;
}

PROBED void mark(void)
{
	sum += 1;
}

PROBED void begin(void)
{
	sum += 2;
}

PROBED void end(void)
{
	sum += 3;
}

static void *consumer(void *unused)
{
	pthread_mutex_lock(&lock);
	for (sem_post(&finished); !sem_wait(&go); sem_post(&finished))
		consume(77);
	return unused;
}

PROBED void request(long kind)
{
	for (int i = 0; kind == 'm' && i < 100; i++)
		mark();
	if (kind == 'm')
		return;
	make(kind);
	sem_post(&go);
	sem_wait(&finished);
}

int main(void)
{
	char line[8];

	spawn("consumer", consumer, NULL);
	sem_wait(&finished);
	for (puts("ready"); !fflush(stdout) && fgets(line, sizeof(line), stdin); puts("done")) {
		for (int i = 0; *line == 'm' && i < 40; i++)
			request('m');
		if (*line == 'm')
			break;
		if (*line == 'a' || *line == 'b')
			request(*line);
		if (*line == 'e' || *line == 's')
			begin();
		if (*line == 'e')
			end();
		if (*line == 'd')
			pthread_mutex_lock(&lock);
	}
}
