/* Each round is one request of five steps. */
#include <unistd.h>

#include "rounds.h"

#ifndef STEP
#define STEP step
#endif

static KEPT int STEP(int number)
{
	return usleep(10) + number;
}

static KEPT int request(void)
{
	int sum = 0;

	for (int i = 0; i < 5; i++)
		sum += STEP(i);
	return sum;
}

int main(void)
{
	while (next_round())
		printf("%d\n", request());
	return 0;
}
