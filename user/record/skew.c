/* A message means shift[from] - shift[to] <= its delay: a system of difference constraints. */
#include "record/skew.h"

struct system {
	uint32_t count;
	nanos_t *bounds; /* the most that one shift may exceed another, by any route */
	bool *settled;
	nanos_t *shifts;
};

#define bound(system, from, to) ((system)->bounds[(from) * (system)->count + (to)])

/* Floyd and Warshall. False if some round trip would take less than no time. */
static bool close_bounds(struct system *system, const nanos_t *delays, nanos_t slack)
{
	uint32_t count = system->count;

	for (uint32_t i = 0; i < count * count; i++)
		system->bounds[i] = delays[i] == NEVER ? NEVER : delays[i] + slack;
	for (uint32_t via = 0; via < count; via++) {
		for (uint32_t from = 0; from < count; from++) {
			nanos_t first = bound(system, from, via);

			for (uint32_t to = 0; first != NEVER && to < count; to++)
				if (bound(system, via, to) != NEVER)
					bound(system, from, to) =
						MIN(bound(system, from, to),
						    first + bound(system, via, to));
			if (bound(system, from, from) < 0)
				return false;
		}
	}
	return true;
}

static bool agree(const struct system *system, uint32_t a, uint32_t b)
{
	nanos_t difference = system->shifts[a] - system->shifts[b];

	return difference <= bound(system, a, b) && -difference <= bound(system, b, a);
}

/* The clock to settle next: one that can stay, and among those the one that most agree with. */
static uint32_t best_unsettled(const struct system *system)
{
	uint32_t best = 0;
	int best_score = -1;

	for (uint32_t clock = 0; clock < system->count; clock++) {
		bool can_stay = true;
		int allies = 1;

		if (system->settled[clock])
			continue;
		for (uint32_t other = 0; other < system->count; other++) {
			allies += agree(system, clock, other);
			can_stay &= !system->settled[other] || agree(system, clock, other);
		}
		if (can_stay * allies > best_score) {
			best_score = can_stay * allies;
			best = clock;
		}
	}
	return best;
}

/* With closed bounds, any choice that suits the settled clocks leaves room for the rest. */
static void settle(struct system *system, uint32_t clock)
{
	nanos_t low = -NEVER, high = NEVER, *shift = &system->shifts[clock];

	for (uint32_t other = 0; other < system->count; other++) {
		if (system->settled[other] && bound(system, other, clock) != NEVER)
			low = MAX(low, system->shifts[other] - bound(system, other, clock));
		if (system->settled[other] && bound(system, clock, other) != NEVER)
			high = MIN(high, system->shifts[other] + bound(system, clock, other));
	}
	if (*shift < low || *shift > high)
		*shift = low == -NEVER || high == NEVER ? CLAMP(*shift, low, high)
							: low + (high - low) / 2;
	system->settled[clock] = true;
}

nanos_t skew_solve(uint32_t count, const nanos_t *delays, nanos_t *shifts)
{
	g_autofree nanos_t *bounds = g_new0(nanos_t, count * count);
	g_autofree bool *settled = g_new0(bool, count);
	struct system system = { count, bounds, settled, shifts };
	nanos_t slack = 0;

	while (!close_bounds(&system, delays, slack))
		slack = slack ? 2 * slack : MICROSECOND;
	for (uint32_t i = 0; i < count; i++)
		settle(&system, best_unsettled(&system));
	return slack;
}
