#include "import/span_skew.h"

#include "import/span_path.h"
#include "import/span_set.h"
#include "trace/annotate.h"

/* Some clocks count milliseconds, and a server may end its span just after it has replied. */
#define TOLERANCE MILLISECOND

static bool share_a_clock(const struct trace *trace, const struct span *a, const struct span *b)
{
	static const char *const keys[] = { "host.id", "host.name", "hostname", "host.ip", "ip" };

	if (a->resource == b->resource)
		return true;
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		const char *left = attr_text(trace_resource(trace, a->resource)->attrs, keys[i]);
		const char *right = attr_text(trace_resource(trace, b->resource)->attrs, keys[i]);

		if (left && right)
			return !strcmp(left, right);
	}
	return false;
}

/*
 * How far to move a span so that it lies in the middle of its parent on another host; or 0.
 * Nothing starts before its cause. But work may well come late or last long, unless its parent is
 * a client that waited for the reply and got it.
 */
static nanos_t shift_into(const struct trace *trace, const struct span *parent,
			  const struct span *child)
{
	nanos_t slack = (parent->end - parent->start) - (child->end - child->start);
	bool was_answered = parent->kind == SPAN_CLIENT && parent->status != STATUS_ERROR;
	bool is_early = child->start < parent->start - TOLERANCE;
	bool is_late = (slack >= 0 ? child->end : child->start) > parent->end + TOLERANCE;

	/* A consumer's span may cover its wait for the message, or a whole batch. */
	if (span_is_detached(trace, child) || child->kind == SPAN_CONSUMER ||
	    !(is_early || (is_late && was_answered)))
		return 0;
	return parent->start + MAX(slack, 0) / 2 - child->start;
}

static nanos_t shifted(nanos_t time, nanos_t shift)
{
	return time + CLAMP(shift, -time, MAX_SPAN_TIME - time);
}

nanos_t span_skew_correct(struct trace *trace)
{
	g_autofree nanos_t *shifts = g_new0(nanos_t, trace->spans->len);
	nanos_t largest = 0;

	for (uint32_t i = 1; i < trace->spans->len; i++) {
		struct span *span = trace_span(trace, i);
		const struct span *parent = trace_span(trace, span->parent);

		shifts[i] = share_a_clock(trace, parent, span) ? shifts[span->parent]
							       : shift_into(trace, parent, span);
		if (!shifts[i])
			continue;
		span->start = shifted(span->start, shifts[i]);
		span->end = shifted(span->end, shifts[i]);
		if (span->events)
			array_each(struct span_event, event, span->events)
				event->time = shifted(event->time, shifts[i]);
		trace_annotate_clock_shift(trace, span, shifts[i]);
		largest = MAX(largest, ABS(shifts[i]));
	}
	return largest;
}
