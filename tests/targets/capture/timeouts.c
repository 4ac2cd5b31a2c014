/* timeouts: many short waits that only time ends: sleeps, and timeouts of a futex by each clock. */
#include "../stage.h"

int main(void)
{
	sem_t never;

	sem_init(&never, 0, 0);
	for (int i = 0; i < 10000; i++) {
		clockid_t clock = i % 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
		struct timespec due;

		clock_gettime(clock, &due);
		due.tv_nsec += MS / 10;
		due.tv_sec += due.tv_nsec / (1000 * MS);
		due.tv_nsec %= 1000 * MS;
		sem_clockwait(&never, clock, &due);
		nap(MS / 10);
	}
}
