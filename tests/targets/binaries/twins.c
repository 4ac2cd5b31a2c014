/* Two functions with the same code, which a linker may fold. Each round calls both in a request. */
#include <unistd.h>

#include "rounds.h"

KEPT int charge(int nap)
{
	return usleep(nap) + 1;
}

KEPT int refund(int nap)
{
	return usleep(nap) + 1;
}

KEPT int request(void)
{
	return charge(100) + refund(20000);
}

int main(void)
{
	while (next_round())
		printf("%d\n", request());
	return 0;
}
