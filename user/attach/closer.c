#include "attach/closer.h"

#include <unistd.h>

#include "attach/priority.h"
#include "base/each.h"
#include "base/log.h"
#include "base/queue.h"

#define CLOSING_THREADS 64

struct closer {
	struct stuck_finder *stuck;
	struct queue *descriptors; /* each is one more than its number, since none may be NULL */
	_Atomic unsigned n_pending;
	_Atomic nanos_t finished_at;
};

static void close_one(void *fd, void *context)
{
	struct closer *closer = context;

	priority_set_urgent(true);
	close(GPOINTER_TO_INT(fd) - 1);
	closer->finished_at = clock_now();
	closer->n_pending--;
}

struct closer *closer_new(struct stuck_finder *stuck)
{
	struct closer *closer = g_new0(struct closer, 1);

	closer->stuck = stuck;
	closer->descriptors = queue_new(&(struct queue_options){
		.consume = close_one,
		.thread_name = "waitspan-closer",
		.max_threads = CLOSING_THREADS,
		.context = closer,
	});
	return closer;
}

void closer_free(struct closer *closer)
{
	queue_finish(closer->descriptors, NEVER);
	queue_free(closer->descriptors);
	g_free(closer);
}

void closer_close(struct closer *closer, GPtrArray *links)
{
	if (!links->len)
		return;
	closer->n_pending++;

	g_autoptr(GArray) stuck = stuck_find(closer->stuck);
	g_autoptr(GArray) blocked = g_array_new(false, false, sizeof(int));

	pointer_each(struct link, link, links)
		if (stuck_blocker(stuck, link->reach))
			g_array_append_vals(blocked, link->fds, link->n_fds);
	log_debug("closing %u links; %u descriptors wait for a stuck process", links->len,
		  blocked->len);
	if (blocked->len)
		stuck_keep_links(closer->stuck, stuck, blocked);
	pointer_each(struct link, link, links) {
		closer->n_pending += link->n_fds;
		/* No more can wait than we may have descriptors. */
		for (unsigned i = 0; i < link->n_fds; i++)
			queue_push(closer->descriptors, GINT_TO_POINTER(link->fds[i] + 1), 1,
				   QUEUE_EXCEED);
		g_free(link);
	}
	g_ptr_array_set_size(links, 0);
	closer->n_pending--;
}

bool closer_is_busy(const struct closer *closer)
{
	return closer->n_pending;
}

nanos_t closer_busy_until(const struct closer *closer)
{
	return closer_is_busy(closer) ? clock_now() : closer->finished_at;
}
