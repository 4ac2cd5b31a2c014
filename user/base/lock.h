/* A mutex that is held to the end of a block. POSIX and not GLib, so that ThreadSanitizer sees it.
 */
#pragma once

#include <pthread.h>

#include "base/base.h"

static inline void lock_release(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

#define LOCKED(lock)                                                                \
	__attribute__((cleanup(lock_release), unused)) pthread_mutex_t *held_lock = \
		(pthread_mutex_lock(lock), lock)
