#include "exporter/views/diagram_layout.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "exporter/views/lines.h"
#include "exporter/views/wording.h"

#define NAME_COLUMNS 24
#define GAP_IN_THREAD 12
#define GAP_BETWEEN_THREADS 14
#define GAP_FOR_MESSAGE 30

bool same_process(const struct route_step *a, const struct route_step *b)
{
	return a->hop == b->hop && (!a->hop || !strcmp(a->process_kind, b->process_kind));
}

/* Finds the step's column, or makes one at the end of its process's. */
static unsigned column_of(GArray *columns, const struct route_step *step)
{
	struct column fresh = { .step = step, .process = step->process, .thread = step->thread };
	unsigned position = columns->len;

	for (guint i = 0; i < columns->len; i++) {
		struct column *column = &g_array_index(columns, struct column, i);

		if (!same_process(column->step, step))
			continue;
		if (strcmp(column->process, step->process) != 0)
			column->process = fresh.process = step->process_kind;
		position = i + 1;
		if (strcmp(column->step->thread_kind, step->thread_kind) != 0)
			continue;
		if (strcmp(column->thread, step->thread) != 0)
			column->thread = step->thread_kind;
		return i;
	}
	g_array_insert_val(columns, position, fresh);
	return position;
}

/* A long method goes under its class. */
static void add_name(GPtrArray *lines, const char *call)
{
	const char *name = function_short_name(call);
	const char *method = g_strrstr(name, "::");

	if (method && text_columns(name) > NAME_COLUMNS * 3 / 4) {
		g_autofree char *class = g_strndup(name, method + 2 - name);

		g_ptr_array_add(lines, text_fit(class, NAME_COLUMNS));
		name = method + 2;
	}
	if (*name)
		g_ptr_array_add(lines, text_fit(name, NAME_COLUMNS));
}

static void word_box(struct box *box, bool compared)
{
	const struct route_step *step = pairing_step(box->pairing);
	const struct route_step *a = box->pairing->steps[0], *b = box->pairing->steps[1];
	const char *activity = activity_name(step->activity);
	GPtrArray *lines = box->lines = g_ptr_array_new_with_free_func(g_free);

	add_name(lines, step->call);
	box->name_lines = lines->len;
	if (compared && a && b) {
		g_ptr_array_add(lines, g_strdup_printf("%s → %s", duration_text(a->time.median),
						       duration_text(b->time.median)));
		g_ptr_array_add(lines,
				g_strdup_printf("%s %s", change_text(pairing_cost(box->pairing)),
						activity));
	} else if (compared) {
		g_ptr_array_add(lines,
				g_strdup_printf("%s %s", change_text(pairing_cost(box->pairing)),
						activity));
		g_ptr_array_add(lines, g_strdup(b ? "only in b" : "only in a"));
	} else {
		g_ptr_array_add(lines, g_strdup_printf("%s %s", duration_text(step->time.median),
						       activity));
		g_ptr_array_add(lines, g_strdup_printf("p99 %s", duration_text(step->time.p99)));
	}
}

static void widen(struct column *column, unsigned characters)
{
	column->width = MAX(column->width, ceil(characters * CHARACTER_WIDTH) + BOX_STRIPE +
						   2 * (BOX_PADDING + GUTTER));
}

static void place_columns(struct layout *layout)
{
	array_each(const struct box, box, layout->boxes)
		for (guint i = 0; i < box->lines->len; i++)
			widen(&g_array_index(layout->columns, struct column, box->column),
			      text_columns(box->lines->pdata[i]));
	layout->right = MARGIN;
	array_each(struct column, column, layout->columns) {
		widen(column, MIN(text_columns(column->thread), NAME_COLUMNS));
		column->x = layout->right;
		layout->right += column->width;
	}
}

static void place_boxes(struct layout *layout)
{
	const struct box *previous = NULL;

	array_each(struct box, box, layout->boxes) {
		const struct column *column =
			&g_array_index(layout->columns, struct column, box->column);

		box->x = column->x + GUTTER;
		box->width = column->width - 2 * GUTTER;
		box->height = box->lines->len * LINE_HEIGHT + 2 * BOX_PADDING - 2;
		box->y = layout->bottom;
		if (previous && previous->column == box->column)
			box->y += GAP_IN_THREAD;
		else if (previous && same_process(pairing_step(previous->pairing), column->step))
			box->y += GAP_BETWEEN_THREADS;
		else if (previous)
			box->y += GAP_FOR_MESSAGE;
		layout->bottom = box->y + box->height;
		previous = box;
	}
}

struct layout *layout_new(const GArray *pairings, bool compared, int top)
{
	struct layout *layout = g_new0(struct layout, 1);

	layout->columns = g_array_new(FALSE, FALSE, sizeof(struct column));
	layout->boxes = g_array_new(FALSE, FALSE, sizeof(struct box));
	layout->bottom = top;
	/* Twice, since a new column moves those after it. */
	array_each(const struct pairing, pairing, pairings)
		column_of(layout->columns, pairing_step(pairing));
	array_each(const struct pairing, pairing, pairings) {
		struct box box = { .pairing = pairing,
				   .column = column_of(layout->columns, pairing_step(pairing)) };

		word_box(&box, compared);
		g_array_append_val(layout->boxes, box);
	}
	place_columns(layout);
	place_boxes(layout);
	return layout;
}

void layout_free(struct layout *layout)
{
	array_each(struct box, box, layout->boxes)
		g_ptr_array_unref(box->lines);
	g_array_unref(layout->boxes);
	g_array_unref(layout->columns);
	g_free(layout);
}
