/* Two static functions with the same code. GCC keeps one, and no symbol of the other. */
#include <unistd.h>

#include "rounds.h"

static volatile int naps[] = { 100, 20000 };

__attribute__((noinline)) static int refund(int nap)
{
	return usleep(nap) + naps[0];
}

__attribute__((noinline)) static int charge(int nap)
{
	return usleep(nap) + naps[0];
}

int main(void)
{
	while (next_round())
		printf("%d\n", refund(naps[0]) + charge(naps[1]));
	return 0;
}
