#include "summary/comparison.h"

#include <string.h>

static const struct route_step *step_at(const struct route *route, guint index)
{
	return &g_array_index(route->steps, struct route_step, index);
}

static bool same_step(const struct route_step *a, const struct route_step *b)
{
	/* The request's own process is the same part, whatever program plays it. */
	return a->hop == b->hop && (!a->hop || !strcmp(a->process_kind, b->process_kind)) &&
	       !strcmp(a->thread_kind, b->thread_kind) && !strcmp(a->call, b->call);
}

enum move {
	MOVE_BOTH,
	MOVE_FIRST,
	MOVE_SECOND,
	N_MOVES,
};

/* The best score of aligning two beginnings, by the move that ends them; and the move before. */
struct cell {
	int score[N_MOVES];
	enum move before[N_MOVES];
};

#define MATCH_REWARD 5
#define RUN_PENALTY 2
#define IMPOSSIBLE (INT_MIN / 2)

static void extend(struct cell *cell, enum move move, const struct cell *from)
{
	cell->score[move] = IMPOSSIBLE;
	for (enum move before = 0; from && before < N_MOVES; before++) {
		int score = from->score[before] + (move == MOVE_BOTH ? MATCH_REWARD
						   : before != move  ? -RUN_PENALTY
								     : 0);

		if (score > cell->score[move]) {
			cell->score[move] = score;
			cell->before[move] = before;
		}
	}
}

/* Gotoh's alignment. Each run of unshared steps costs, so an extra round trip stays in one piece.
 */
static void align(const struct route *a, const struct route *b, GArray *pairings)
{
	size_t width = b->steps->len + 1;
	g_autofree struct cell *table = g_new0(struct cell, (a->steps->len + 1) * width);
	guint i = a->steps->len, j = b->steps->len;
	enum move move = MOVE_BOTH;

	for (size_t at = 1; at < (i + 1) * width; at++) {
		size_t row = at / width, column = at % width;
		bool same = row && column && same_step(step_at(a, row - 1), step_at(b, column - 1));

		extend(&table[at], MOVE_BOTH, same ? &table[at - width - 1] : NULL);
		extend(&table[at], MOVE_FIRST, row ? &table[at - width] : NULL);
		extend(&table[at], MOVE_SECOND, column ? &table[at - 1] : NULL);
	}
	for (enum move other = 0; other < N_MOVES; other++)
		if (table[i * width + j].score[other] > table[i * width + j].score[move])
			move = other;
	while (i || j) {
		enum move before = table[i * width + j].before[move];
		struct pairing pairing = { { move != MOVE_SECOND ? step_at(a, --i) : NULL,
					     move != MOVE_FIRST ? step_at(b, --j) : NULL } };

		if ((pairing.steps[0] && !pairing.steps[0]->minor) ||
		    (pairing.steps[1] && !pairing.steps[1]->minor))
			g_array_prepend_val(pairings, pairing);
		move = before;
	}
}

struct comparison *comparison_new(const char *first_name, const struct route *first,
				  const char *second_name, const struct route *second)
{
	struct comparison *comparison = g_new(struct comparison, 1);

	*comparison = (struct comparison){ { first_name, second_name },
					   { first, second },
					   g_array_new(FALSE, FALSE, sizeof(struct pairing)) };
	align(first, second, comparison->pairings);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	g_array_unref(comparison->pairings);
	g_free(comparison);
}

nanos_t pairing_cost(const struct pairing *pairing)
{
	return (pairing->steps[1] ? pairing->steps[1]->time.median : 0) -
	       (pairing->steps[0] ? pairing->steps[0]->time.median : 0);
}
