/* Where a diagram's columns and boxes go, and what they say. All text is one monospace size. */
#pragma once

#include "summary/comparison.h"

#define CHARACTER_WIDTH 6.7 /* at 11px, in the widest common monospace fonts */
#define LINE_HEIGHT 14
#define BOX_PADDING 5
#define BOX_STRIPE 5
#define GUTTER 7
#define MARGIN 12

struct column {
	const struct route_step *step; /* the first in it */
	const char *process, *thread;
	int x, width;
};

struct box {
	const struct pairing *pairing;
	unsigned column;
	int x, y, width, height;
	GPtrArray *lines;
	unsigned name_lines; /* how many of them name the step */
};

struct layout {
	GArray *columns; /* each process's are together */
	GArray *boxes;   /* one for each pairing */
	int right, bottom;
};

/* The boxes start at `top`. Unless `compared`, each pairing has its second step alone. */
struct layout *layout_new(const GArray *pairings, bool compared, int top);
void layout_free(struct layout *layout);
typedef struct layout Layout;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

bool same_process(const struct route_step *a, const struct route_step *b);
