/* The windows of thread_graph.h that are still being filled. Times count from 1970. */
#pragma once

#include "participation/thread_graph.h"

/* A thread, and what it is in. */
struct thread_place {
	uint32_t worker;
	const struct timeline *timeline;
	const char *function; /* an interned name, or NULL */
	bool in_request;
};

struct thread_windows {
	nanos_t width;
	nanos_t from;          /* earlier time is closed, or was not observed */
	GPtrArray *open;       /* the window that holds `from`, and those after it */
	GHashTable *operators; /* numbers, by name */
	graph_fn *take;
	void *context;
};

void thread_windows_init(struct thread_windows *windows);
void thread_windows_clear(struct thread_windows *windows);

void thread_windows_add(struct thread_windows *windows, const struct thread_place *place,
			enum graph_kind kind, nanos_t start, nanos_t end);
void thread_windows_wake(struct thread_windows *windows, uint32_t waker, nanos_t sent,
			 uint32_t woken, nanos_t received);

/* Gives the windows that end by `until`. If nothing more will come, also the one that holds it. */
void thread_windows_close(struct thread_windows *windows, nanos_t until, bool last);
