/*
 * An open-loop client inside the program: calls start at a fixed rate, each on a free thread of a
 * pool that grows. The log gets "NAME ID TIME" as each call starts, and again as it ends.
 */
#pragma once

#include <fcntl.h>

#include "cues.h"

struct load {
	const char *name; /* of its threads too */
	int rate;         /* calls a second */
	void (*call)(void);
	sem_t due;
	atomic_int idle;
};

static int call_log;

static inline void open_call_log(const char *path)
{
	call_log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
	must(call_log >= 0, path);
}

/* The root, for scenes that give one. */
PROBED void handle(void (*call)(void))
{
	call();
}

static inline void make_call(const char *name, void (*call)(void))
{
	static atomic_int last_id;
	int id = ++last_id;

	dprintf(call_log, "%s %d %ld\n", name, id, clock_ns(CLOCK_REALTIME));
	handle(call);
	dprintf(call_log, "%s %d %ld\n", name, id, clock_ns(CLOCK_REALTIME));
}

static inline void *serve_load(void *argument)
{
	struct load *load = argument;

	prctl(PR_SET_NAME, load->name);
	for (;;) {
		while (sem_wait(&load->due))
			;
		make_call(load->name, load->call);
		load->idle++;
	}
	return NULL;
}

static inline void *pace_load(void *argument)
{
	struct load *load = argument;

	for (;;) {
		if (load->idle)
			load->idle--;
		else
			spawn(load->name, serve_load, load);
		sem_post(&load->due);
		nap(1000 * MS / load->rate);
	}
	return NULL;
}

static inline void offer(const char *name, int rate, void (*call)(void))
{
	struct load *load = calloc(1, sizeof(*load));

	must(load != NULL, "calloc");
	load->name = name;
	load->rate = rate;
	load->call = call;
	sem_init(&load->due, 0, 0);
	spawn("pacer", pace_load, load);
}
