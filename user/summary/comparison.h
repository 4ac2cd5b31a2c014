/* Two runs' typical paths, step against step. */
#pragma once

#include "summary/route.h"

/* One step of either path, or of both. */
struct pairing {
	const struct route_step *steps[2]; /* NULL on the side that lacks it */
};

struct comparison {
	const char *names[2];
	const struct route *routes[2];
	GArray *pairings; /* in an order that keeps both paths' */
};

/* The names and routes must outlive it. */
struct comparison *comparison_new(const char *first_name, const struct route *first,
				  const char *second_name, const struct route *second);
void comparison_free(struct comparison *comparison);
typedef struct comparison Comparison;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Comparison, comparison_free)

static inline const struct route_step *pairing_step(const struct pairing *pairing)
{
	g_assert(pairing->steps[0] || pairing->steps[1]);
	return pairing->steps[1] ?: pairing->steps[0];
}

/* What the second run's median pays for this step, over the first's. */
nanos_t pairing_cost(const struct pairing *pairing);
