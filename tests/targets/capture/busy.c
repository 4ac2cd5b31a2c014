/*
 * busy CALLS: requests for as long as its input is open, each of which calls hot() CALLS times and
 * mild() once. On each line of input it prints how many requests it has made, and whether its own
 * code is still as it was built.
 */
#include <poll.h>

#include "../stage.h"

extern const char __executable_start[], etext[];

static volatile long sum;

PROBED void hot(long number)
{
	sum += number;
}

PROBED void mild(void)
{
	nap(MS / 10);
}

PROBED void request(long calls)
{
	for (long i = 0; i < calls; i++)
		hot(i);
	if (calls)
		mild();
}

static int bytes_changed(const char *original, size_t size)
{
	int changed = 0;

	for (size_t i = 0; i < size; i++)
		changed += original[i] != ((const volatile char *)__executable_start)[i];
	return changed;
}

int main(int argc, char **argv)
{
	static char original[1 << 16];
	size_t size = (uintptr_t)etext - (uintptr_t)__executable_start;
	long calls = argc > 1 ? atol(argv[1]) : 0, requests = 0;
	char line[64];

	must(size <= sizeof(original), "size");
	for (size_t i = 0; i < size; i++)
		original[i] = ((const volatile char *)__executable_start)[i];
	setvbuf(stdin, NULL, _IONBF, 0);
	await_cue();
	for (;;) {
		for (int i = 0; i < (calls ? 1 : 1000); i++, requests++)
			request(calls);
		if (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, 0))
			continue;
		if (read(STDIN_FILENO, line, sizeof(line)) <= 0)
			return sum != requests * (calls * (calls - 1) / 2);
		printf("%ld %d\n", requests, bytes_changed(original, size));
		fflush(stdout);
	}
}
