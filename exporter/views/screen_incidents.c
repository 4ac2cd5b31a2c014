#include "exporter/views/screen_incidents.h"

#include <math.h>

#include "exporter/views/outline.h"
#include "exporter/views/wording.h"

#define MARGIN 10
#define NARROW 60
#define SPARKS 16

void render_sparkline(const struct overview *overview, struct lines *lines)
{
	static const char *const heights[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	unsigned n_slices = overview->slices->len,
		 count = MIN(MIN(SPARKS, n_slices), MAX(lines_room(lines), 3) - 3);
	double floor = MAX(overview->p50, 1), range = log(MAX(overview->max / floor, 100));
	nanos_t highest[SPARKS] = { 0 };

	if (count < SPARKS / 2 || !overview->incidents->len)
		return;
	for (unsigned i = 0; i < n_slices; i++)
		highest[i * count / n_slices] =
			MAX(highest[i * count / n_slices],
			    g_array_index(overview->slices, struct time_slice, i).max);
	lines_add(lines, STYLE_PLAIN, "   ");
	for (unsigned i = 0; i < count; i++)
		lines_add(lines, STYLE_DIM, "%s",
			  highest[i]
				  ? heights[(int)(7.49 * log(MAX(highest[i] / floor, 1)) / range +
						  0.5)]
				  : " ");
}

/* The link goes on this line, else on the next; a live screen with no room gives the id alone. */
void end_with_link(const struct trace *trace, const struct screen_options *options, unsigned indent,
		   struct lines *lines)
{
	char id[33];
	g_autofree char *link =
		g_strconcat(options->link_base ?: "", trace_id_text(trace, id), NULL);
	bool fits = text_columns(link) + indent <= lines->width;

	if (text_columns(link) + 3 > lines_room(lines)) {
		lines_end(lines);
		lines_add(lines, STYLE_PLAIN, "%*s", fits ? (int)indent : 0, "");
	} else {
		lines_add(lines, STYLE_PLAIN, "   ");
	}
	if (!fits && !options->live) {
		g_ptr_array_add(lines->done, text_printable(link));
		return;
	}
	lines_add(lines, STYLE_DIM, "%s", fits ? link : id);
	lines_end(lines);
}

static char *size_text(const struct incident *incident)
{
	const char *length = duration_text(incident->end - incident->start);

	if (incident->lasts && incident->stuck)
		return g_strdup_printf("%s request%s stuck, for %s%s", count_text(incident->stuck),
				       plural(incident->stuck),
				       incident->worst->cause.predates_attach ? "at least "
				       : incident->stuck > 1                  ? "up to "
									      : "",
				       duration_text(MAX(incident->worst_time,
							 incident->stuck == incident->requests
								 ? incident->end - incident->start
								 : 0)));
	if (!incident->requests)
		return g_strdup_printf("%s%s, and no request saw it", length,
				       incident->lasts ? " so far" : "");
	return g_strdup_printf("%s%s, %s slow request%s, up to %s", length,
			       incident->lasts ? " so far" : "", count_text(incident->requests),
			       plural(incident->requests), duration_text(incident->worst_time));
}

char *incident_line(const struct incident *incident, bool has_ended, const char *link_base)
{
	g_autofree char *when = clock_text(has_ended ? incident->end : incident->start, true);
	g_autofree char *size = size_text(incident);
	GString *text = g_string_new(NULL);
	char id[33];

	g_string_printf(text, "%s %s %s", when, has_ended ? "ended  " : "started",
			incident->headline);
	if (has_ended)
		g_string_append_printf(text, "; %s", size);
	if (has_ended && incident->worst)
		g_string_append_printf(text, "; slowest: %s %s%s", request_title(incident->worst),
				       incident->is_kept ? link_base ?: "" : "",
				       trace_id_text(incident->worst, id));

	g_autofree char *raw = g_string_free(text, FALSE);

	return text_printable(raw);
}

static void render_slowest(const struct incident *incident, const struct screen_options *options,
			   unsigned indent, unsigned outline_rows, struct lines *lines)
{
	const struct trace *worst = incident->worst;
	struct screen_options linking = *options;
	g_autofree char *gain = incident->gain ? g_strdup_printf(", up to %s less without this",
								 duration_text(incident->gain))
					       : NULL;
	g_autofree char *text = g_strdup_printf("slowest: %s, %s%s", request_title(worst),
						duration_text(incident->worst_time), gain ?: "");

	linking.link_base = incident->is_kept ? options->link_base : NULL;
	lines_add(lines, STYLE_PLAIN, "%*s", (int)indent, "");
	lines_add_words(lines, STYLE_PLAIN, text, indent, 3);
	end_with_link(worst, &linking, indent, lines);
	if (outline_rows && worst->steps->len) {
		g_autoptr(Outline) outline = outline_new(worst);

		lines->margin = indent;
		outline_render(outline, lines, outline_rows);
		lines->margin = 0;
	}
}

/* Of a cause that recurs, the one that lasts stands for all; else the worst. */
static bool stands_for_its_kind(const struct incident *incident, const GArray *all)
{
	array_each(const struct incident, other, all)
		if (other->recurrence == incident->recurrence &&
		    (other->lasts != incident->lasts ? other->lasts
		     : other->worst_time != incident->worst_time
			     ? other->worst_time > incident->worst_time
			     : other < incident))
			return false;
	return true;
}

static void render_recurrence(const struct incident *incident, const GArray *all, unsigned indent,
			      struct lines *lines)
{
	nanos_t first = NEVER, last = 0;

	array_each(const struct incident, other, all) {
		if (other->recurrence == incident->recurrence) {
			first = MIN(first, other->start);
			last = MAX(last, other->start);
		}
	}

	g_autofree char *from = clock_text(first, false), *to = clock_text(last, false);

	lines_add(lines, STYLE_ALERT, "%*s%u times", (int)indent, "", incident->count);
	if (incident->period)
		lines_add(lines, STYLE_ALERT, ", every %s", duration_text(incident->period));
	lines_add(lines, STYLE_PLAIN, ", from %s to %s", from, to);
	lines_end(lines);
}

/* One that lasts, then the worse. */
static unsigned count_graver(const struct incident *incident, const GPtrArray *entries)
{
	unsigned count = 0;

	for (guint i = 0; i < entries->len; i++) {
		const struct incident *other = entries->pdata[i];
		nanos_t ours = incident->worst_time ?: incident->end - incident->start;
		nanos_t theirs = other->worst_time ?: other->end - other->start;

		count += other->lasts != incident->lasts ? other->lasts
			 : theirs != ours                ? theirs > ours
							 : other < incident;
	}
	return count;
}

void render_incidents(const struct overview *overview, const struct screen_options *options,
		      unsigned rows, unsigned detailed, unsigned outline_rows, struct lines *lines)
{
	g_autoptr(GPtrArray) entries = g_ptr_array_new();
	unsigned indent = lines->width < NARROW ? 2 : MARGIN;

	array_each(struct incident, incident, overview->incidents)
		if (stands_for_its_kind(incident, overview->incidents))
			g_ptr_array_add(entries, incident);
	for (guint i = 0; i < entries->len; i++) {
		const struct incident *incident = entries->pdata[i];
		unsigned rank = count_graver(incident, entries);
		g_autofree char *when = clock_text(incident->start, false),
				*size = size_text(incident);

		if (rank >= rows)
			continue;
		lines_add(lines, STYLE_ALERT, "%-*s", lines->width < NARROW ? 4 : MARGIN - 1,
			  incident->lasts ? "now" : when);
		lines_add(lines, STYLE_BOLD, " %s", size);
		if (incident->lasts)
			lines_add(lines, STYLE_PLAIN, ", since %s", when);
		lines_end(lines);
		lines_add(lines, STYLE_PLAIN, "%*s", (int)indent, "");
		lines_add_wrapped(lines, STYLE_CAUSE, incident->headline, indent,
				  rank < detailed ? 6 : 2);
		if (incident->count > 1)
			render_recurrence(incident, overview->incidents, indent, lines);
		if (incident->worst && rank < detailed)
			render_slowest(incident, options, indent, rank ? 0 : outline_rows, lines);
	}
	if (entries->len > rows) {
		lines_add(lines, STYLE_DIM, "and %u milder; --json lists all", entries->len - rows);
		lines_end(lines);
	}
}
