/* Asserts that only one thread uses something. The first to check it becomes its owner. */
#pragma once

#include <stdatomic.h>

#include "base/base.h"

struct owner {
	GThread *_Atomic thread;
};

static inline void owner_check(struct owner *owner)
{
	GThread *found = NULL, *self = g_thread_self();

	if (owner->thread != self && !atomic_compare_exchange_strong(&owner->thread, &found, self))
		g_error("a second thread uses what belongs to one");
}

/* The owner has finished with it, and the next thread to check it takes over. */
static inline void owner_release(struct owner *owner)
{
	owner->thread = NULL;
}
