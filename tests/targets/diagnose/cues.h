/*
 * How a scene directs a program: it says "ready", then repeats each line of its input, "plant" or
 * "release", once that is in force.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>

#include "../stage.h"

static atomic_bool planted;

/* These poll, since a wake-up would truly make the scene's director the cause of the stall. */
static inline void nap_until_planted(void)
{
	while (!planted)
		nap(20 * MS);
}

static inline void nap_until_released(void)
{
	while (planted)
		nap(50 * MS);
}

static inline int follow_cues(void)
{
	char cue[16] = "ready\n";

	do {
		planted = !strcmp(cue, "plant\n");
		fputs(cue, stdout);
		fflush(stdout);
	} while (fgets(cue, sizeof(cue), stdin));
	_exit(0);
}
