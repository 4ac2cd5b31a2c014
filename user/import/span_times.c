#include "import/span_times.h"

#include "import/span_path.h"

/* Any real date in seconds, milliseconds or microseconds reads as a time before this. */
#define FIRST_YEAR_END IMPOSSIBLY_LONG

/* What a span's children cover. */
struct span_hull {
	nanos_t start, end; /* an end of 0 for none */
};

static bool is_timed(const struct span *span)
{
	return span->start >= 0 && span->end > 0 && span->end >= span->start &&
	       span->end - span->start < IMPOSSIBLY_LONG;
}

/* When the trace happened; or ODD_NUMBER. Zeros and wrong units make a time too early. */
static nanos_t date_of(const struct trace *trace)
{
	const struct span *root = trace_span(trace, 0);

	array_each(const struct span, span, trace->spans)
		if (is_timed(span) && span->start >= FIRST_YEAR_END)
			return span->start;
	array_each(const struct span, span, trace->spans)
		if (is_timed(span))
			return span->start;
	return MAX(root->start, root->end);
}

/* Leaves it at most one time: the start, if that is believable. */
static void forget_odd_times(struct span *span, nanos_t date)
{
	if (span->start <= 0 || ABS(span->start - date) >= IMPOSSIBLY_LONG)
		span->start = ODD_NUMBER;
	if (span->start != ODD_NUMBER || span->end <= 0 || ABS(span->end - date) >= IMPOSSIBLY_LONG)
		span->end = ODD_NUMBER;
}

/* It lasted at least as long as its children. With no length, it would hide them from the path. */
static bool cover_children(struct span *span, struct span_hull hull)
{
	nanos_t start = span->start == ODD_NUMBER ? hull.start : span->start;
	nanos_t end = span->end == ODD_NUMBER ? hull.end : span->end;

	if (!hull.end || end <= start)
		return false;
	span->start = start;
	span->end = end;
	return true;
}

static void mend_span(struct trace *trace, struct span *span, struct span_hull hull, nanos_t date,
		      struct span_set *set)
{
	forget_odd_times(span, date);
	if (cover_children(span, hull)) {
		set->spans_timed_by_children++;
		trace->cause.incomplete = true;
	} else {
		set->untimed_spans++;
		span->start = span->end = MAX(span->start, span->end);
	}
}

void span_times_mend(struct trace *trace, struct span_set *set)
{
	g_autofree struct span_hull *hulls = g_new0(struct span_hull, trace->spans->len);
	nanos_t date = date_of(trace);

	/* Children come after their parents. */
	for (uint32_t i = trace->spans->len; i--;) {
		struct span *span = trace_span(trace, i);

		if (!is_timed(span) || (span->start < FIRST_YEAR_END && date >= FIRST_YEAR_END))
			mend_span(trace, span, hulls[i], date, set);
		if (!i || span->start == ODD_NUMBER || span_is_detached(trace, span))
			continue;
		struct span_hull *hull = &hulls[span->parent];

		hull->start = hull->end ? MIN(hull->start, span->start) : span->start;
		hull->end = MAX(hull->end, span->end);
	}
	array_each(struct span, span, trace->spans) {
		if (span->start == ODD_NUMBER)
			span->start = span->end = span->parent == NO_INDEX
							  ? 0
							  : trace_span(trace, span->parent)->start;
		if (span->events)
			array_each(struct span_event, event, span->events)
				event->time = event->time < 0 ? span->start : event->time;
	}
}
