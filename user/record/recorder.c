/* Gathers records into blocks, and decides what to leave out when the disk falls behind. */
#include "record/recorder.h"

#include "record/block_writer.h"
#include "record/encode.h"

#define FULL_BLOCK_BYTES (256 << 10)
/* Definitions and ticks are never left out, so they have room beyond the queue's limit. */
#define MAX_BACKLOG_BYTES (RECORDER_QUEUE_BYTES + (16 << 20))

G_STATIC_ASSERT(FULL_BLOCK_BYTES + MAX_RECORD_BYTES <= MAX_BLOCK_BYTES);

struct recorder {
	struct block_writer *writer;
	bool may_wait;
	nanos_t last_time, flush_time;
	uint64_t dropped;
	GHashTable *losers; /* threads whose loss is yet to be recorded */
	uint8_t *end;
	uint8_t block[MAX_BLOCK_BYTES];
};

struct recorder *recorder_new(int fd, const struct recorder_options *options)
{
	struct recorder *recorder = g_new0(struct recorder, 1);

	recorder->writer = block_writer_new(fd, options);
	recorder->may_wait = options->may_wait;
	recorder->losers = g_hash_table_new(NULL, NULL);
	recorder->end = recorder->block;
	return recorder;
}

static void flush(struct recorder *recorder)
{
	if (block_writer_backlog(recorder->writer) >= MAX_BACKLOG_BYTES)
		block_writer_fail(recorder->writer, "the disk has stalled");
	block_writer_add(recorder->writer, recorder->block, recorder->end - recorder->block);
	recorder->end = recorder->block;
	recorder->flush_time = recorder->last_time + SECOND - TICK_PERIOD;
}

static void put(struct recorder *recorder, const struct event *event)
{
	recorder->end = record_encode(recorder->end, event, recorder->last_time);
	recorder->last_time = event->time;
	if (recorder->end - recorder->block >= FULL_BLOCK_BYTES ||
	    event->time >= recorder->flush_time)
		flush(recorder);
}

static void put_losses(struct recorder *recorder, nanos_t time)
{
	GHashTableIter losers;
	void *tid;

	for (g_hash_table_iter_init(&losers, recorder->losers);
	     g_hash_table_iter_next(&losers, &tid, NULL);)
		put(recorder, &(struct event){ .time = time,
					       .tid = GPOINTER_TO_UINT(tid),
					       .type = EVENT_LOSS });
	g_hash_table_remove_all(recorder->losers);
}

/* Later events don't depend on these, and a loss event can stand for them. */
static bool can_be_left_out(const struct event *event)
{
	switch ((enum event_type)event->type) {
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_UNWIND:
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
	case EVENT_SAMPLE:
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_LOSS:
	case EVENT_UNREAD:
	case EVENT_DISK:
	case EVENT_CONNECTION:
	case EVENT_INSPECTION:
		return true;
	case EVENT_START:
	case EVENT_TICK:
	case EVENT_PROBE:
	case EVENT_PROBE_STATE:
	case EVENT_PROCESS:
	case EVENT_THREAD:
	case EVENT_THREAD_EXIT:
	case EVENT_OBJECT:
	case EVENT_STACK:
		break;
	}
	return false;
}

void recorder_append(const struct event *event, void *context)
{
	struct recorder *recorder = context;

	if (!recorder->may_wait && can_be_left_out(event) &&
	    block_writer_backlog(recorder->writer) >= RECORDER_QUEUE_BYTES) {
		g_hash_table_add(recorder->losers, GUINT_TO_POINTER(event->tid));
		recorder->dropped++;
		return;
	}
	if (recorder->dropped && g_hash_table_size(recorder->losers))
		put_losses(recorder, event->time);
	if (event->type == EVENT_TICK) {
		struct event tick = *event;

		tick.tick.events_lost += recorder->dropped;
		put(recorder, &tick);
	} else {
		put(recorder, event);
	}
}

uint64_t recorder_events_dropped(const struct recorder *recorder)
{
	return recorder->dropped;
}

bool recorder_finish(struct recorder *recorder, GError **error)
{
	put_losses(recorder, recorder->last_time);
	recorder->end = record_encode_end_mark(recorder->end);
	flush(recorder);
	return block_writer_finish(recorder->writer, error);
}

void recorder_free(struct recorder *recorder)
{
	if (!recorder)
		return;
	block_writer_free(recorder->writer);
	g_hash_table_unref(recorder->losers);
	g_free(recorder);
}
