/* Requests that only compute. Prints how long each took by its own clock. */
#include "../stage.h"

PROBED int64_t request(int64_t work)
{
	int64_t start = clock_ns(CLOCK_MONOTONIC);

	burn(work);
	return clock_ns(CLOCK_MONOTONIC) - start;
}

int main(void)
{
	int64_t took[20];

	await_cue();
	for (int i = 0; i < 20; i++)
		took[i] = request(10 * MS);
	for (int i = 0; i < 20; i++)
		printf("%ld\n", took[i]);
}
