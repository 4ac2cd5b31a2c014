/* These programs say "ready", do one round of work for each line of input, and exit at its end. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A function that stays one: not inlined, cloned, merged or left out. */
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static inline bool next_round(void)
{
	char line[16];

	puts("ready");
	fflush(stdout);
	return fgets(line, sizeof(line), stdin);
}
