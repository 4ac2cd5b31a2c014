#include "model/hold_ups.h"

#define RIGHT_AFTER (5 * MILLISECOND)
#define LEAST_EXPLAINED (10 * MILLISECOND)
/* Connections are checked each second, so one may tell of a time this much later. */
#define REPORT_DELAY (1200 * MILLISECOND)

struct hold_up {
	nanos_t seen, start, end;
	uint64_t outgoing;
	struct known_object *socket;
	uint32_t tid;
	enum reason reason;
};

struct hold_ups {
	HISTORY(struct hold_up) all;
};

static void drop_oldest(struct hold_ups *hold_ups, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++)
		object_unref(hold_ups->all.data[i].socket);
	vector_drop_first(&hold_ups->all, count);
}

void hold_ups_add(struct source *source, const struct event *event)
{
	const struct connection_event *connection = &event->connection;
	struct hold_ups *hold_ups = source->hold_ups =
		source->hold_ups ?: g_new0(struct hold_ups, 1);
	struct known_object *socket = source_lookup(source->objects, connection->object);
	uint32_t count = hold_ups->all.len;
	nanos_t end = event->time - connection->age;
	nanos_t seen = MAX(event->time, count ? hold_ups->all.data[count - 1].seen : 0);

	if (count == MAX_HOLD_UPS)
		drop_oldest(hold_ups, count / 4);
	if (socket)
		socket->references++;
	*vector_push(&hold_ups->all) = (struct hold_up){
		seen,       end - connection->length, end, connection->outgoing, socket,
		event->tid, connection->reason,
	};
}

static bool is_meant(const struct hold_up *hold_up, const struct connection_clues *clues,
		     nanos_t to)
{
	return hold_up->outgoing == clues->outgoing ||
	       (hold_up->socket && hold_up->socket == clues->socket) ||
	       (hold_up->tid == clues->reader && hold_up->seen >= to &&
		hold_up->seen - to <= RIGHT_AFTER);
}

enum reason hold_ups_reason(const struct source *source, const struct connection_clues *clues,
			    nanos_t from, nanos_t to)
{
	const struct hold_ups *hold_ups = source->hold_ups;
	nanos_t times[N_REASONS] = { 0 };

	if (!hold_ups || to - from < LEAST_EXPLAINED)
		return REASON_NONE;
	for (uint32_t i = history_before(&hold_ups->all, from); i < hold_ups->all.len; i++) {
		const struct hold_up *hold_up = &hold_ups->all.data[i];

		if (hold_up->seen > to + REPORT_DELAY && hold_up->start > to)
			break;
		if (is_meant(hold_up, clues, to))
			times[hold_up->reason] +=
				MAX(0, MIN(to, hold_up->end) - MAX(from, hold_up->start));
	}
	for (enum reason reason = REASON_NONE + 1; reason < N_REASONS; reason++)
		if (2 * times[reason] >= to - from)
			return reason;
	return REASON_NONE;
}

void hold_ups_prune(struct source *source, nanos_t horizon)
{
	struct hold_ups *hold_ups = source->hold_ups;
	uint32_t count = hold_ups ? history_before(&hold_ups->all, horizon) : 0;

	if (count && count >= hold_ups->all.len / 4)
		drop_oldest(hold_ups, count);
	if (hold_ups && horizon == NEVER) {
		g_free(hold_ups->all.data);
		g_clear_pointer(&source->hold_ups, g_free);
	}
}
