/* Each round calls a function that leaves from every case of a switch, and naps after each call. */
#include <unistd.h>

#include "rounds.h"

static volatile int total;

static KEPT __attribute__((cold)) int complain(int number)
{
	return usleep(100) + number;
}

static KEPT int handle(int kind)
{
	switch (kind) {
	case 0:
		return usleep(100) + 3;
	case 1:
		return usleep(200) * total;
	case 2:
		return complain(kind) ^ total;
	case 3:
		return usleep(300) - total;
	case 4:
		return usleep(400) | total;
	case 5:
		return usleep(500) & total;
	default:
		return 0;
	}
}

int main(void)
{
	while (next_round()) {
		for (volatile int kind = 0; kind < 6; kind++) {
			total += handle(kind);
			usleep(10000);
		}
	}
	return 0;
}
