#include "model/retention.h"

#include "model/request.h"

size_t retention_bytes(const struct timeline *timeline)
{
	/* Entry and exit make two contexts, which keep one call alive. */
	return timeline->waits.len * sizeof(struct wait) +
	       timeline->contexts.len * (sizeof(struct context) + sizeof(struct call) / 2) +
	       timeline->samples.len * sizeof(struct sample);
}

/* How many entries to drop, of `length`. Moving the rest must cost no more than what goes. */
static uint32_t expired(uint32_t before_horizon, uint32_t length, nanos_t horizon)
{
	if (horizon == NEVER)
		return length;
	/* The last one that began before the horizon may reach past it. */
	return before_horizon && before_horizon - 1 >= length / 4 ? before_horizon - 1 : 0;
}

#define EXPIRED(history, horizon) expired(history_before(history, horizon), (history)->len, horizon)

/* Gives memory back once a burst is over. */
#define DROP_FIRST(history, count)                                                 \
	do {                                                                       \
		if ((history)->room > 256 && (history)->len < (history)->room / 4) \
			vector_reserve(history, (history)->room / 2);              \
		vector_drop_first(history, count);                                 \
		(history)->hint = 0;                                               \
	} while (0)

/* Their calls have long left the cache. */
static void release_contexts(const struct context *contexts, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		if (i + 16 < count && contexts[i + 16].call) {
			prefetch(contexts[i + 16].call, sizeof(struct call));
			prefetch(contexts[i + 16].request, sizeof(struct request));
		}
		context_unref(&contexts[i]);
	}
}

void retention_prune(struct timeline *timeline, nanos_t horizon)
{
	uint32_t waits = EXPIRED(&timeline->waits, horizon);
	uint32_t contexts = EXPIRED(&timeline->contexts, horizon);
	/* A wait's stack is dated at its start, and stays for as long as the wait does. */
	nanos_t oldest = waits < timeline->waits.len
				 ? MIN(horizon, timeline_wait(timeline, waits)->start)
				 : horizon;
	uint32_t samples = EXPIRED(&timeline->samples, oldest);

	/* A request may yet turn out to start before the horizon, and must find that time unknown.
	 */
	if (waits && timeline->known_since != NEVER) {
		timeline->known_since = timeline_wait(timeline, waits - 1)->end;
		timeline->creator = 0;
	}
	for (uint32_t i = 0; i < waits; i++)
		object_unref(timeline_wait(timeline, i)->object);
	release_contexts(timeline->contexts.data, contexts);
	for (uint32_t i = 0; i < samples; i++)
		stack_unref(timeline_sample(timeline, i)->stack);
	timeline_forget_names(timeline, EXPIRED(&timeline->former_names, oldest));
	DROP_FIRST(&timeline->waits, waits);
	DROP_FIRST(&timeline->contexts, contexts);
	DROP_FIRST(&timeline->samples, samples);
}

/* A run is summed up over at most this many grains, which bounds how far time is displaced. */
#define RUN_GRAINS 64
#define DETAILED_KINDS 8
#define MAX_KINDS (DETAILED_KINDS + N_ACTIVITIES * N_ACTIVITIES)

/* Sums of like waits: `woken` is the blocked time, and `end` the whole time. */
struct sums {
	struct wait kinds[MAX_KINDS];
	int count;
};

static bool alike(const struct wait *a, const struct wait *b)
{
	return a->blocked == b->blocked && a->runnable == b->runnable && a->waker == b->waker &&
	       a->object == b->object && a->syscall == b->syscall && a->reason == b->reason;
}

static struct wait *find_kind(struct sums *sums, const struct wait *wait)
{
	for (int i = 0; i < sums->count; i++)
		if (alike(&sums->kinds[i], wait))
			return &sums->kinds[i];
	return NULL;
}

static void sums_add(struct sums *sums, const struct wait *wait)
{
	struct wait kind = { .blocked = wait->blocked,
			     .runnable = wait->runnable,
			     .syscall = NO_SYSCALL };
	struct wait *sum = find_kind(sums, wait);

	if (!sum && sums->count < DETAILED_KINDS) {
		kind.object = wait->object;
		kind.waker = wait->waker;
		kind.syscall = wait->syscall;
		kind.reason = wait->reason;
	}
	if (!sum && !(sum = find_kind(sums, &kind))) {
		sum = &sums->kinds[sums->count++];
		*sum = kind;
		if (sum->object)
			sum->object->references++;
	}
	sum->woken += wait->woken - wait->start;
	sum->end += wait->end - wait->start;
	sum->marks |= wait->marks | MARK_COARSE;
}

/* Replaces the waits from `first` to before `last`, writing at `out`. Returns how many it wrote. */
static uint32_t sum_up(struct wait *first, struct wait *last, struct wait *out)
{
	struct sums sums;
	nanos_t at = first->start, running = last[-1].end - at;

	sums.count = 0;
	for (struct wait *wait = first; wait < last; wait++) {
		running -= wait->end - wait->start;
		sums_add(&sums, wait);
		object_unref(wait->object);
	}
	for (int i = 0; i < sums.count; i++) {
		out[i] = sums.kinds[i];
		out[i].start = at;
		out[i].woken += at;
		out[i].end += at;
		at = out[i].end + running / sums.count;
	}
	return sums.count;
}

static void coarsen_waits(struct timeline *timeline, nanos_t until, nanos_t grain)
{
	struct wait *all = timeline->waits.data;
	uint32_t kept = 0;

	for (uint32_t i = 0, next; i < timeline->waits.len; i = next) {
		nanos_t limit = MIN(until, all[i].start + RUN_GRAINS * grain);

		for (next = i; next < timeline->waits.len && all[next].end <= limit; next++)
			if (all[next].end - all[next].start >= grain &&
			    !(all[next].marks & MARK_COARSE))
				break;
		if (next - i > 1) {
			kept += sum_up(all + i, all + next, all + kept);
		} else {
			all[kept++] = all[i];
			next = i + 1;
		}
	}
	timeline->waits.len = kept;
}

static struct call *common_caller(struct call *a, struct call *b)
{
	while (a && b && a != b) {
		if (a->depth >= b->depth)
			a = a->caller;
		else
			b = b->caller;
	}
	return a == b ? a : NULL;
}

/* A run of short contexts becomes one that claims only what held throughout. */
static void coarsen_contexts(struct timeline *timeline, nanos_t until, nanos_t grain)
{
	struct context *all = timeline->contexts.data;
	uint32_t kept = 0;
	bool in_run = false;

	for (uint32_t i = 0; i < timeline->contexts.len; i++) {
		bool brief = i + 1 < timeline->contexts.len && all[i + 1].since <= until &&
			     all[i + 1].since - all[i].since < grain;

		if (brief && in_run) {
			struct context *run = &all[kept - 1], old = *run;

			run->call = common_caller(run->call, all[i].call);
			run->carrying &= all[i].carrying && all[i].request == run->request;
			context_ref(run);
			context_unref(&old);
			context_unref(&all[i]);
		} else {
			all[kept++] = all[i];
		}
		in_run = brief;
	}
	timeline->contexts.len = kept;
}

static void thin_samples(struct timeline *timeline, nanos_t until, nanos_t grain)
{
	struct sample *all = timeline->samples.data;
	uint32_t kept = 0;

	for (uint32_t i = 0; i < timeline->samples.len; i++) {
		/* A wait has two samples; a third within a grain means that it was a short one. */
		if (all[i].at < until && i + 2 < timeline->samples.len &&
		    all[i + 2].at - all[i].at < grain)
			stack_unref(all[i].stack);
		else
			all[kept++] = all[i];
	}
	timeline->samples.len = kept;
}

void retention_coarsen(struct timeline *timeline, nanos_t until, nanos_t grain)
{
	coarsen_waits(timeline, until, grain);
	coarsen_contexts(timeline, until, grain);
	thin_samples(timeline, until, grain);
}
