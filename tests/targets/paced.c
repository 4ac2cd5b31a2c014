/*
 * For each line "COUNT MICROSECONDS [TRACEPARENT]" of its input, serves that many requests, each of
 * which sleeps that long, and prints how many it has served in all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PROBED __attribute__((noinline, used))

static volatile long served;

PROBED void rest(long microseconds)
{
	usleep(microseconds);
	served++;
}

PROBED long serve(long microseconds, long number, const char *traceparent)
{
	__asm__ volatile("" : : "r"(number), "r"(traceparent) : "memory");
	rest(microseconds);
	return served;
}

int main(void)
{
	char line[256];

	puts("ready");
	while (!fflush(stdout) && fgets(line, sizeof(line), stdin)) {
		char *next;
		long count = strtol(line, &next, 10), microseconds = strtol(next, &next, 10);

		next[strcspn(next, "\n")] = '\0';
		while (count--)
			serve(microseconds, served, next + (*next == ' '));
		printf("%ld\n", served);
	}
	return 0;
}
