#include "base/queue.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/compare.h"

struct queue_entry {
	GList link; /* its data is the item */
	size_t weight;
	int64_t rank;
	GSequenceIter *by_rank;
};

/* POSIX locks and not GLib's, which ThreadSanitizer cannot see. */
struct queue {
	struct queue_options options;
	pthread_mutex_t lock;
	pthread_cond_t filled;  /* an item came, or the queue closed */
	pthread_cond_t drained; /* an item or a consumer left, or the queue closed */
	GQueue entries;
	GSequence *by_rank; /* the same entries, if items have ranks */
	atomic_size_t weight;
	unsigned threads, busy_threads;
	bool closed, freed;
};

/* False once the deadline has passed. */
static bool await(struct queue *queue, pthread_cond_t *change, nanos_t deadline)
{
	struct timespec until = clock_deadline(deadline);

	if (deadline == NEVER)
		return !pthread_cond_wait(change, &queue->lock);
	return deadline > 0 &&
	       !pthread_cond_clockwait(change, &queue->lock, CLOCK_MONOTONIC, &until);
}

static void *take(struct queue *queue, struct queue_entry *entry)
{
	void *item = entry->link.data;

	queue->weight -= entry->weight;
	g_queue_unlink(&queue->entries, &entry->link);
	if (entry->by_rank)
		g_sequence_remove(entry->by_rank);
	g_free(entry);
	pthread_cond_broadcast(&queue->drained);
	return item;
}

static void *take_oldest(struct queue *queue, nanos_t deadline)
{
	while (!queue->entries.head && !queue->closed && await(queue, &queue->filled, deadline))
		;
	return queue->entries.head ? take(queue, (struct queue_entry *)queue->entries.head) : NULL;
}

static void drop(const struct queue *queue, void *item)
{
	if (queue->options.drop)
		queue->options.drop(item, queue->options.context);
}

/* The last one to leave, of the owner and the consumers, destroys the queue. */
static void unlock_and_leave(struct queue *queue)
{
	bool is_last = queue->freed && !queue->threads;

	pthread_mutex_unlock(&queue->lock);
	if (!is_last)
		return;
	if (queue->options.free_context)
		queue->options.free_context(queue->options.context);
	g_clear_pointer(&queue->by_rank, g_sequence_free);
	pthread_cond_destroy(&queue->drained);
	pthread_cond_destroy(&queue->filled);
	pthread_mutex_destroy(&queue->lock);
	g_free(queue);
}

static void *run_consumer(void *context)
{
	struct queue *queue = context;

	pthread_mutex_lock(&queue->lock);
	for (void *item; (item = take_oldest(queue, NEVER)); queue->busy_threads--) {
		queue->busy_threads++;
		pthread_mutex_unlock(&queue->lock);
		queue->options.consume(item, queue->options.context);
		pthread_mutex_lock(&queue->lock);
	}
	queue->threads--;
	pthread_cond_broadcast(&queue->drained);
	unlock_and_leave(queue);
	return NULL;
}

static void start_consumer(struct queue *queue)
{
	sigset_t blocked, usual;

	sigfillset(&blocked);
	/* A crash must still reach a sanitizer's handler. */
	sigdelset(&blocked, SIGSEGV);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_BLOCK, &blocked, &usual);
	GThread *thread = g_thread_try_new(queue->options.thread_name, run_consumer, queue, NULL);

	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (thread) {
		queue->threads++;
		g_thread_unref(thread);
	} else if (!queue->threads) {
		g_error("cannot start a thread: raise the limit on processes, or free some memory");
	}
}

struct queue *queue_new(const struct queue_options *options)
{
	struct queue *queue = g_new0(struct queue, 1);

	queue->options = *options;
	queue->by_rank = options->rank ? g_sequence_new(NULL) : NULL;
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->filled, NULL);
	pthread_cond_init(&queue->drained, NULL);
	pthread_mutex_lock(&queue->lock);
	if (options->consume)
		start_consumer(queue);
	pthread_mutex_unlock(&queue->lock);
	return queue;
}

static bool fits(const struct queue *queue, size_t waiting, size_t weight)
{
	return !waiting || waiting + weight <= queue->options.limit;
}

/* Drops nothing unless that lets the newcomer in. */
static void evict_for(struct queue *queue, size_t weight, int64_t rank)
{
	GSequenceIter *next = g_sequence_get_begin_iter(queue->by_rank);
	size_t victims = 0;

	for (size_t left = queue->weight; !fits(queue, left, weight); victims++) {
		const struct queue_entry *entry = g_sequence_get(next);

		if (entry->rank >= rank)
			return;
		left -= entry->weight;
		next = g_sequence_iter_next(next);
	}
	while (victims--)
		drop(queue, take(queue, g_sequence_get(g_sequence_get_begin_iter(queue->by_rank))));
}

static int compare_ranks(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	const struct queue_entry *left = a, *right = b;

	return ORDER(left->rank, right->rank);
}

static void append(struct queue *queue, void *item, size_t weight, int64_t rank)
{
	struct queue_entry *entry = g_new(struct queue_entry, 1);

	*entry = (struct queue_entry){ .link.data = item, .weight = weight, .rank = rank };
	g_queue_push_tail_link(&queue->entries, &entry->link);
	if (queue->by_rank)
		entry->by_rank =
			g_sequence_insert_sorted(queue->by_rank, entry, compare_ranks, NULL);
	queue->weight += weight;
	if (queue->threads < queue->options.max_threads &&
	    queue->threads < queue->busy_threads + queue->entries.length)
		start_consumer(queue);
	pthread_cond_signal(&queue->filled);
}

bool queue_push(struct queue *queue, void *item, size_t weight, enum queue_when_full when_full)
{
	int64_t rank = queue->options.rank ? queue->options.rank(item) : 0;

	g_assert(item && (when_full != QUEUE_EVICT || queue->by_rank));
	pthread_mutex_lock(&queue->lock);
	while (when_full == QUEUE_WAIT && !queue->closed && !fits(queue, queue->weight, weight))
		await(queue, &queue->drained, NEVER);
	if (when_full == QUEUE_EVICT && !queue->closed)
		evict_for(queue, weight, rank);
	bool accepted =
		!queue->closed && (when_full == QUEUE_EXCEED || fits(queue, queue->weight, weight));

	if (accepted)
		append(queue, item, weight, rank);
	else
		drop(queue, item);
	pthread_mutex_unlock(&queue->lock);
	return accepted;
}

void *queue_pop(struct queue *queue, nanos_t deadline)
{
	pthread_mutex_lock(&queue->lock);
	void *item = take_oldest(queue, deadline);

	pthread_mutex_unlock(&queue->lock);
	return item;
}

size_t queue_weight(const struct queue *queue)
{
	return atomic_load_explicit(&queue->weight, memory_order_relaxed);
}

static void lock_and_close(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->closed = true;
	pthread_cond_broadcast(&queue->filled);
	pthread_cond_broadcast(&queue->drained);
}

void queue_close(struct queue *queue)
{
	lock_and_close(queue);
	pthread_mutex_unlock(&queue->lock);
}

void queue_discard(struct queue *queue)
{
	lock_and_close(queue);
	while (queue->entries.head)
		drop(queue, take_oldest(queue, 0));
	pthread_mutex_unlock(&queue->lock);
}

bool queue_finish(struct queue *queue, nanos_t deadline)
{
	lock_and_close(queue);
	while (queue->threads && await(queue, &queue->drained, deadline))
		;
	bool finished = !queue->threads;

	pthread_mutex_unlock(&queue->lock);
	return finished;
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	queue_discard(queue);
	pthread_mutex_lock(&queue->lock);
	queue->freed = true;
	unlock_and_leave(queue);
}
