/*
 * To be built with no unwind tables. Each round naps under frames of several shapes, one of which
 * never returns; then again in a signal handler; then in a call that ends in a jump.
 */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "rounds.h"

static volatile int size = 100;

static KEPT int nap(void)
{
	return usleep(15000) + 1;
}

static KEPT int with_alloca(void)
{
	volatile char *room = alloca(size);

	room[0] = 1;
	return nap() + room[0];
}

static KEPT int with_registers(int a, int b, int c)
{
	int sum = with_alloca();

	if (sum < 0)
		abort();
	return sum * a + b * size + c;
}

static KEPT void on_signal(int number)
{
	size += nap() - 1 + number - SIGUSR1;
}

static KEPT int request(void)
{
	return with_registers(size, size, size) + raise(SIGUSR1);
}

static KEPT int jumps_on(void)
{
	size = 100;
	return nap();
}

static KEPT __attribute__((noreturn)) void serve_forever(void)
{
	while (next_round())
		printf("%d\n", request() + jumps_on());
	exit(0);
}

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	serve_forever();
}
