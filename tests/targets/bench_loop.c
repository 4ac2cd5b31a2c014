/*
 * Does one small thing many times for each line of standard input, and answers with the CPU time
 * that each took, in nanoseconds. It rests between bursts, so that a tracer can keep up.
 *
 *   guarded N, leaf N, bare N   calls of that function
 *   switch N THREADS            switches, of threads that pass a byte round a ring on one CPU
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BURST 5000
#define REST_MICROSECONDS 10000
#define MAX_THREADS 400

/*
 * These two are built with -fcf-protection -fstack-protector-all. This one saves no register, so
 * its prologue has no instruction that the kernel emulates.
 */
__attribute__((noipa)) long leaf(long value)
{
	return value * 3 + 1;
}

/* Like nearly every function worth probing, it calls another and so saves a register. */
__attribute__((noipa)) long guarded(long value)
{
	return leaf(value) + value;
}

/* The worst case: nothing in it is emulated, and its only exit is the `ret`. */
long bare(long value);
__asm__(".text\n.globl bare\n.type bare, @function\nbare:\n.cfi_startproc\n"
	"endbr64\nlea 1(%rdi), %rax\nret\n"
	".cfi_endproc\n.size bare, . - bare");

typedef long step_fn(long);

static int pipes[MAX_THREADS][2];
static long n_threads;

static double cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return now.tv_sec * 1e9 + now.tv_nsec;
}

static double time_each(step_fn *step, long steps, long burst)
{
	double spent = 0;

	for (long done = 0; done < steps; usleep(REST_MICROSECONDS)) {
		double start = cpu_time();

		for (long i = 0; i < burst && done < steps; i++)
			step(done++);
		spent += cpu_time() - start;
	}
	return spent / steps;
}

static void *relay(void *argument)
{
	long place = (long)argument;
	char byte;

	while (read(pipes[place][0], &byte, 1) == 1)
		if (write(pipes[(place + 1) % n_threads][1], &byte, 1) != 1)
			err(1, "write");
	return NULL;
}

static long lap(long number)
{
	char byte = 0;

	if (write(pipes[1][1], &byte, 1) != 1 || read(pipes[0][0], &byte, 1) != 1)
		err(1, "pipe");
	return number;
}

static double time_switches(long switches)
{
	pthread_t threads[MAX_THREADS];
	long count = n_threads;

	for (long i = 0; i < count; i++)
		if (pipe(pipes[i]))
			err(1, "pipe");
	for (long i = 1; i < count; i++)
		pthread_create(&threads[i], NULL, relay, (void *)i);
	double each = time_each(lap, switches / count, BURST / count) / count;

	for (long i = 0; i < count; i++) {
		close(pipes[i][1]);
		if (i)
			pthread_join(threads[i], NULL);
		close(pipes[i][0]);
	}
	return each;
}

static step_fn *function_named(const char *name)
{
	if (!strcmp(name, "bare"))
		return bare;
	return strcmp(name, "leaf") ? guarded : leaf;
}

int main(void)
{
	char line[100], what[16];
	long steps;
	cpu_set_t one;

	/* As batch threads, the woken wait their turn, so each pass of the byte is one switch. */
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	if (sched_setaffinity(0, sizeof(one), &one) ||
	    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }))
		err(1, "cannot keep to one CPU");
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin) &&
	       sscanf(line, "%15s %ld %ld", what, &steps, &n_threads) >= 2) {
		if (strcmp(what, "switch") != 0)
			printf("%f\n", time_each(function_named(what), steps, BURST));
		else if (n_threads >= 2 && n_threads <= MAX_THREADS)
			printf("%f\n", time_switches(steps));
		else
			errx(2, "a ring has 2 to %d threads", MAX_THREADS);
	}
	return 0;
}
