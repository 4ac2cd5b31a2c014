#include "pipeline/keeper.h"

#include "base/compare.h"

/* The part of a trace id that W3C Trace Context asks to be random. */
#define RANDOM_BITS 56

struct keeper_candidate {
	void *subject;
	nanos_t duration;
	uint64_t serial;
};

struct keeper {
	struct keep_options options;
	keeper_decided_fn *decided;
	void *context;
	GArray *candidates;
	nanos_t bar; /* once there are enough candidates, a new one must be slower than this */
	nanos_t second;
	uint64_t serials;
};

struct keeper *keeper_new(const struct keep_options *options, keeper_decided_fn *decided,
			  void *context)
{
	struct keeper *keeper = g_new(struct keeper, 1);

	*keeper = (struct keeper){ *options, decided, context,
				   g_array_new(FALSE, FALSE, sizeof(struct keeper_candidate)),
				   .bar = -1 };
	return keeper;
}

static int slowest_first(const void *a, const void *b)
{
	const struct keeper_candidate *x = a, *y = b;

	return ORDER(y->duration, x->duration);
}

static int oldest_first(const void *a, const void *b)
{
	const struct keeper_candidate *x = a, *y = b;

	return ORDER(x->serial, y->serial);
}

static void keep_slowest(struct keeper *keeper, uint32_t count)
{
	struct keeper_candidate *all = (struct keeper_candidate *)keeper->candidates->data;

	if (keeper->candidates->len <= count)
		return;
	g_array_sort(keeper->candidates, slowest_first);
	for (uint32_t i = count; i < keeper->candidates->len; i++)
		keeper->decided(all[i].subject, false, keeper->context);
	keeper->bar = count ? all[count - 1].duration : -1;
	g_array_set_size(keeper->candidates, count);
}

void keeper_free(struct keeper *keeper)
{
	keep_slowest(keeper, 0);
	g_array_unref(keeper->candidates);
	g_free(keeper);
}

void keeper_offer(struct keeper *keeper, void *subject, nanos_t duration, uint64_t id_low)
{
	const struct keep_options *options = &keeper->options;
	struct keeper_candidate candidate = { subject, duration, keeper->serials++ };
	uint64_t range = 1ULL << RANDOM_BITS;

	if (duration < options->slower_than || duration <= keeper->bar) {
		keeper->decided(subject, false, keeper->context);
	} else if (options->ratio > 0) {
		keeper->decided(subject, id_low % range < (uint64_t)(options->ratio * range),
				keeper->context);
	} else if (!options->max_rate) {
		keeper->decided(subject, true, keeper->context);
	} else if (g_array_append_val(keeper->candidates, candidate)->len / 2 >=
		   options->max_rate) {
		keep_slowest(keeper, options->max_rate);
	}
}

void keeper_advance(struct keeper *keeper, nanos_t now)
{
	if (now / SECOND == keeper->second && now != NEVER)
		return;
	keeper->second = now / SECOND;
	keep_slowest(keeper, keeper->options.max_rate);
	g_array_sort(keeper->candidates, oldest_first);
	array_each(struct keeper_candidate, candidate, keeper->candidates)
		keeper->decided(candidate->subject, true, keeper->context);
	g_array_set_size(keeper->candidates, 0);
	keeper->bar = -1;
}
