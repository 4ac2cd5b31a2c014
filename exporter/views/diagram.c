#include "exporter/views/diagram.h"

#include <string.h>

#include "base/text.h"
#include "exporter/views/diagram_layout.h"
#include "exporter/views/lines.h"
#include "exporter/views/wording.h"

#define INK "#1b1f24"
#define FAINT "#57606a"
#define OUTWARD "#0072b2"
#define BACKWARD "#d55e00"

#define LEAST_WIDTH 780
#define HEADINGS_TOP 84
#define BOXES_TOP (HEADINGS_TOP + 48)
/* A step with this much of the request's time stands out. */
#define HEAVY 0.1

struct drawing {
	GString *out;
	const struct layout *layout;
	bool compared;
	nanos_t median;
	int width, height;
};

static void append_escaped(GString *out, const char *text, unsigned columns)
{
	g_autofree char *fitted = text_fit(text, columns);
	g_autofree char *escaped = g_markup_escape_text(fitted, -1);

	g_string_append(out, escaped);
}

/* Text with its baseline at `y`, cut to `room` pixels. */
static void draw_text(struct drawing *drawing, int x, int y, int room, const char *colour,
		      bool bold, const char *text)
{
	g_string_append_printf(drawing->out, "<text x=\"%d\" y=\"%d\" fill=\"%s\"%s>", x, y, colour,
			       bold ? " font-weight=\"bold\"" : "");
	append_escaped(drawing->out, text, MAX(room, 0) / CHARACTER_WIDTH);
	g_string_append(drawing->out, "</text>\n");
}

static void draw_rule(struct drawing *drawing, int x, int top, int thickness)
{
	g_string_append_printf(
		drawing->out,
		"<path class=\"%s\" d=\"M%d %dV%d\" stroke=\"%s\" stroke-width=\"%d\"/>\n",
		thickness > 1 ? "process" : "thread", x, top, drawing->height - MARGIN,
		thickness > 1 ? INK : "#c4c9d0", thickness);
}

static bool several_hosts(const GArray *columns)
{
	array_each(const struct column, column, columns)
		if (strcmp(column->step->host,
			   g_array_index(columns, struct column, 0).step->host) != 0)
			return true;
	return false;
}

static void draw_process(struct drawing *drawing, const struct column *first, int right)
{
	const struct route_step *step = first->step;
	g_autoptr(GString) title = g_string_new(first->process);

	if (step->hop)
		g_string_append_printf(title, ", hop %u", step->hop);
	if (*step->host && several_hosts(drawing->layout->columns))
		g_string_append_printf(title, " on %s", step->host);
	draw_text(drawing, first->x + GUTTER, HEADINGS_TOP + 15, right - first->x - 2 * GUTTER, INK,
		  true, title->str);
}

static void draw_columns(struct drawing *drawing)
{
	const struct layout *layout = drawing->layout;
	const struct column *first = NULL;

	g_string_append_printf(
		drawing->out,
		"<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"38\" fill=\"#eef1f4\"/>\n", MARGIN,
		HEADINGS_TOP, layout->right - MARGIN);
	array_each(const struct column, column, layout->columns) {
		if (first && same_process(first->step, column->step)) {
			draw_rule(drawing, column->x, HEADINGS_TOP + 21, 1);
		} else {
			if (first)
				draw_process(drawing, first, column->x);
			draw_rule(drawing, column->x, HEADINGS_TOP,
				  first && strcmp(first->step->host, column->step->host) != 0 ? 6
											      : 3);
			first = column;
		}
		draw_text(drawing, column->x + GUTTER, HEADINGS_TOP + 32,
			  column->width - 2 * GUTTER, FAINT, false, column->thread);
	}
	if (first)
		draw_process(drawing, first, layout->right);
	draw_rule(drawing, layout->right, HEADINGS_TOP, 3);
}

static void draw_box(struct drawing *drawing, const struct box *box)
{
	const struct route_step *step = pairing_step(box->pairing);
	bool added = drawing->compared && !box->pairing->steps[0],
	     removed = !box->pairing->steps[1];
	bool heavy = ABS(pairing_cost(box->pairing)) >= drawing->median * HEAVY;
	g_autofree char *tip = g_strdup_printf("%s: median %s, p99 %s, in %.0f%% of requests",
					       *step->call ? step->call : step->thread,
					       duration_text(step->time.median),
					       duration_text(step->time.p99), 100 * step->share);

	g_string_append_printf(drawing->out, "<g class=\"step%s\"><title>",
			       added     ? " added"
			       : removed ? " removed"
					 : "");
	append_escaped(drawing->out, tip, 1000);
	g_string_append_printf(drawing->out,
			       "</title>\n<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" "
			       "fill=\"%s\" stroke=\"%s\" "
			       "stroke-width=\"%d\"%s/>\n<rect x=\"%d\" y=\"%d\" width=\"%d\" "
			       "height=\"%d\" fill=\"%s\"/>\n",
			       box->x, box->y, box->width, box->height,
			       added     ? "#ffe2c7"
			       : removed ? "#d9ecfa"
			       : heavy   ? "#fff6cc"
					 : "#fff",
			       heavy ? INK : "#8c959f", heavy ? 2 : 1,
			       added || removed ? " stroke-dasharray=\"5 2\"" : "", box->x, box->y,
			       BOX_STRIPE, box->height, activity_colour(step->activity));
	for (guint i = 0; i < box->lines->len; i++)
		draw_text(drawing, box->x + BOX_STRIPE + BOX_PADDING,
			  box->y + BOX_PADDING + (i + 1) * LINE_HEIGHT - 4, box->width,
			  i <= box->name_lines ? INK : FAINT, i == box->name_lines,
			  box->lines->pdata[i]);
	g_string_append(drawing->out, "</g>\n");
}

/* Down from one box, across just above the next, and into its top. */
static void draw_arrow(struct drawing *drawing, const struct box *from, const struct box *to,
		       int side)
{
	const struct route_step *source = from->pairing->steps[side],
				*step = to->pairing->steps[side];
	bool message = !same_process(source, step), level = from->column == to->column;
	const char *colour = !message ? FAINT : step->hop > source->hop ? OUTWARD : BACKWARD;
	int x0 = from->x + from->width / 2, x1 = to->x + to->width / 2;

	g_string_append_printf(
		drawing->out,
		"<g class=\"%s\"><path d=\"M%d %dV%dH%dV%d\" fill=\"none\" stroke=\"%s\" "
		"stroke-width=\"%s\"%s/><path d=\"M%d %dl-4 -6h8z\" fill=\"%s\"/></g>\n",
		level     ? "next"
		: message ? "message"
			  : edge_kind_name(step->arrival),
		x0, from->y + from->height, to->y - (message ? 11 : 9), x1, to->y - 5, colour,
		message ? "2.5" : "1.2",
		!level && !message && step->arrival == EDGE_WAKE ? " stroke-dasharray=\"3 2\"" : "",
		x1, to->y, colour);
	if (message && to == from + 1) {
		int room = ABS(x1 - x0) - 2 * GUTTER;
		const char *label = *step->key ? step->key : "message";
		int length = MIN(room, text_columns(label) * CHARACTER_WIDTH + 1);
		int x = x1 > x0 ? x0 + GUTTER : x0 - GUTTER - length;

		/* Clears the lines between the columns from behind it. */
		g_string_append_printf(
			drawing->out,
			"<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"13\" fill=\"#fff\"/>\n",
			x - 2, to->y - 26, length + 4);
		draw_text(drawing, x, to->y - 16, length, colour, true, label);
	}
}

static void draw_arrows(struct drawing *drawing)
{
	const struct box *last[2] = { NULL, NULL };

	array_each(const struct box, box, drawing->layout->boxes) {
		const struct route_step *const *steps = box->pairing->steps;

		/* An arrow that passed other boxes would hide them; the marks tell what is skipped.
		 */
		for (int side = 1; side >= 0; side--) {
			if (steps[side] && last[side] && last[side] + 1 == box) {
				draw_arrow(drawing, last[side], box, side);
				break;
			}
		}
		for (int side = 0; side < 2; side++)
			if (steps[side])
				last[side] = box;
	}
}

static char *draw(const GArray *pairings, bool compared, nanos_t median, char *const captions[2])
{
	static const char *const key[] = {
		"Thick lines part processes, thin lines threads. Boxes: median time, "
		"and on what.",
		"Arrows: blue and orange are messages, out and back; solid is a hand-off, dashed a "
		"wake-up.",
	};
	g_autoptr(Layout) layout = layout_new(pairings, compared, BOXES_TOP);
	struct drawing drawing = { g_string_new(NULL),
				   layout,
				   compared,
				   median,
				   MAX(layout->right + MARGIN, LEAST_WIDTH),
				   layout->bottom + 2 * MARGIN };

	g_string_printf(drawing.out,
			"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
			"viewBox=\"0 0 %d %d\" font-size=\"11\" "
			"font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">\n"
			"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
			drawing.width, drawing.height, drawing.width, drawing.height);
	for (int i = 0; i < (pairings->len ? 4 : 1); i++)
		draw_text(&drawing, MARGIN, 20 + 16 * i + 4 * (i > 1), drawing.width - 2 * MARGIN,
			  i < 2 ? INK : FAINT, i < 2, i < 2 ? captions[i] : key[i - 2]);
	if (pairings->len)
		draw_columns(&drawing);
	draw_arrows(&drawing);
	array_each(const struct box, box, layout->boxes)
		draw_box(&drawing, box);
	return g_string_free(g_string_append(drawing.out, "</svg>\n"), FALSE);
}

static char *describe(const struct route *route)
{
	return g_strdup_printf("median %s, p99 %s, over %s request%s",
			       duration_text(route->time.median), duration_text(route->time.p99),
			       count_text(route->requests), plural(route->requests));
}

char *diagram_svg(const struct route *route)
{
	g_autoptr(GArray) pairings = g_array_new(FALSE, FALSE, sizeof(struct pairing));
	g_autofree char *title =
		route->requests ? g_strconcat("The critical path of a typical ", route->name, NULL)
				: g_strdup("There was no request, so there is no path to draw.");
	g_autofree char *figures = describe(route);

	array_each(const struct route_step, step, route->steps)
		if (!step->minor)
			g_array_append_vals(pairings, &(struct pairing){ .steps[1] = step }, 1);
	return draw(pairings, false, route->time.median, (char *[]){ title, figures });
}

char *diagram_comparison_svg(const struct comparison *comparison)
{
	g_auto(GStrv) captions = g_new0(char *, 3);
	nanos_t median = 0;

	for (int side = 0; side < 2; side++) {
		const struct route *route = comparison->routes[side];
		g_autofree char *figures = describe(route);
		g_autofree char *file = text_fit(comparison->names[side], 32);

		captions[side] = g_strdup_printf("%c: %s: %s, %s", 'a' + side, file,
						 function_short_name(route->name), figures);
		median = MAX(median, route->time.median);
	}
	return draw(comparison->pairings, true, median, captions);
}
