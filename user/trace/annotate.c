#include "trace/annotate.h"

#include <math.h>

#include "cause/wording.h"

static void own_names(struct trace *trace, struct party *party)
{
	const char **names[] = { &party->place.process, &party->place.thread, &party->place.outer,
				 &party->place.function, &party->statement };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		*names[i] = trace_text(trace, *names[i]);
}

void trace_annotate_underlying(struct trace *trace, GArray *attrs, const struct underlying *beneath)
{
	attr_set_text(trace, attrs, "waitspan.reason", reason_name(beneath->reason));
	attr_set_text(trace, attrs, "waitspan.disk", beneath->disk);
	if (beneath->service_time)
		attr_set_int(trace, attrs, "waitspan.disk.service_ns", beneath->service_time);
	if (beneath->pid)
		attr_set_int(trace, attrs, "waitspan.holder.pid", beneath->pid);
	attr_set_text(trace, attrs, "waitspan.holder.process", beneath->process);
	attr_set_text(trace, attrs, "waitspan.holder.cgroup", beneath->cgroup);
	if (beneath->share)
		attr_set_int(trace, attrs, "waitspan.holder.percent", lround(100 * beneath->share));
	if (beneath->share && beneath->by_requests)
		attr_set_bool(trace, attrs, "waitspan.holder.by_requests", true);
}

void trace_set_cause(struct trace *trace, const struct cause *found)
{
	GArray *attrs = trace_span(trace, 0)->attrs;
	struct cause *cause = &trace->cause;
	g_autofree char *sentence = cause_sentence(found);
	g_autofree char *object = cause_object_text(found);

	*cause = *found;
	own_names(trace, &cause->culprit);
	own_names(trace, &cause->holder);
	for (uint32_t i = 0; i < MIN(cause->chain_length, MAX_CHAIN_LISTED); i++)
		own_names(trace, &cause->chain[i]);
	cause->beneath.disk = trace_text(trace, cause->beneath.disk);
	cause->beneath.cgroup = trace_text(trace, cause->beneath.cgroup);
	cause->beneath.process = trace_text(trace, cause->beneath.process);
	cause->object = trace_text(trace, cause->object);
	cause->handoff = trace_text(trace, cause->handoff);
	cause->awaited = trace_text(trace, cause->awaited);
	trace->summary = trace_text(trace, sentence);

	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++) {
		char key[40];

		stpcpy(stpcpy(stpcpy(key, "waitspan.critical."), activity_name(activity)), "_ns");
		if (cause->totals[activity] || !cause->from_spans)
			attr_set_int(trace, attrs, key, cause->totals[activity]);
	}
	attr_set_text(trace, attrs, "waitspan.cause", activity_name(cause->activity));
	trace_annotate_underlying(trace, attrs, &cause->beneath);
	attr_set_text(trace, attrs, "waitspan.state", *cause->state ? cause->state : NULL);
	attr_set_text(trace, attrs, "waitspan.summary", trace->summary);
	if (cause->culprit.pid)
		attr_set_int(trace, attrs, "waitspan.culprit.pid", cause->culprit.pid);
	attr_set_text(trace, attrs, "waitspan.culprit.process", cause->culprit.place.process);
	attr_set_text(trace, attrs, "waitspan.culprit.thread", cause->culprit.place.thread);
	attr_set_text(trace, attrs, "waitspan.culprit.function", cause->culprit.place.function);
	attr_set_text(trace, attrs, "waitspan.culprit.object", object);
	/* Whoever had the disk is further down the chain than a lock's holder. */
	if (cause->held && cause->holder.pid && !cause->beneath.pid) {
		attr_set_int(trace, attrs, "waitspan.holder.pid", cause->holder.pid);
		attr_set_text(trace, attrs, "waitspan.holder.process", cause->holder.place.process);
		attr_set_text(trace, attrs, "waitspan.holder.thread", cause->holder.place.thread);
	}
	if (cause->holder.session) {
		attr_set_int(trace, attrs, "waitspan.holder.session", cause->holder.session);
		attr_set_text(trace, attrs, "waitspan.holder.statement", cause->holder.statement);
		attr_set_bool(trace, attrs, "waitspan.holder.idle_in_transaction",
			      cause->holder.in_transaction);
	}
	attr_set_text(trace, attrs, "waitspan.awaited", cause->awaited);
	attr_set_text(trace, attrs, "waitspan.doubt", doubt_text(cause->doubt));
	if (cause->is_deadlock)
		attr_set_bool(trace, attrs, "waitspan.deadlock", true);
	if (cause->predates_attach)
		attr_set_bool(trace, attrs, "waitspan.began_earlier", true);
	if (!cause->from_spans) {
		attr_set_int(trace, attrs, "waitspan.behind.ns", cause->behind);
		attr_set_int(trace, attrs, "waitspan.behind.requests", cause->behind_requests);
	}
	if (cause->unread)
		attr_set_int(trace, attrs, "waitspan.unread_ns", cause->unread);
	attr_set_bool(trace, attrs, "waitspan.complete", !cause->incomplete);
	attr_set_bool(trace, attrs, "waitspan.unfinished", cause->unfinished);
}

void trace_annotate_span(struct trace *trace, struct span *span, bool on_path, nanos_t share)
{
	attr_set_text(trace, span->attrs, "waitspan.kind", span_role_name(span->role));
	attr_set_bool(trace, span->attrs, "waitspan.critical.on_path", on_path);
	attr_set_int(trace, span->attrs, "waitspan.critical.ns", share);
}

void trace_annotate_activity(struct trace *trace, struct span *span, enum activity activity)
{
	attr_set_text(trace, span->attrs, "waitspan.activity", activity_name(activity));
}

void trace_annotate_clock_shift(struct trace *trace, struct span *span, nanos_t shift)
{
	attr_set_int(trace, span->attrs, "waitspan.clock_shift_ns", shift);
}

static const struct resource *step_resource(const struct trace *trace, const struct step *step)
{
	return trace_resource(trace, trace_lane(trace, step->lane)->resource);
}

/* A trace stores equal text once. Lanes are only rows, so they tell no threads apart. */
static uint64_t facet_of(const void *piece, enum facet facet, const void *trace)
{
	const struct step *step = piece;
	const void *facets[N_FACETS] = { step_resource(trace, step), NULL, step->function,
					 step->object };

	return (uintptr_t)facets[facet];
}

static void find_culprit(struct cause *cause, const struct trace *trace)
{
	g_autofree struct suspect *suspects = g_new(struct suspect, trace->steps->len);
	uint32_t count = 0;

	array_each(const struct step, step, trace->steps)
		if (step->activity == cause->activity)
			suspects[count++] = (struct suspect){ step, step->end - step->start, 0 };
	const struct step *step = cause_find_culprit(cause, suspects, count, facet_of, trace);

	if (!step)
		return;
	cause->culprit.place =
		(struct place){ step_resource(trace, step)->label, .function = step->function,
				.activity = step->activity };
	cause->culprit.pid = attr_int(step_resource(trace, step)->attrs, "process.pid");
	cause->object = step->object;
}

void trace_annotate_from_steps(struct trace *trace)
{
	g_autofree nanos_t *shares = g_new0(nanos_t, trace->spans->len);
	g_autofree bool *on_path = g_new0(bool, trace->spans->len);
	struct cause cause = { trace_duration(trace), .incomplete = trace->cause.incomplete,
			       .unfinished = trace->cause.unfinished, .from_spans = true };

	array_each(const struct step, step, trace->steps) {
		shares[step->span] += step->end - step->start;
		cause.totals[step->activity] += step->end - step->start;
	}
	for (guint i = trace->spans->len; i--;) {
		struct span *span = trace_span(trace, i);

		on_path[i] |= shares[i] || !i;
		if (i)
			on_path[span->parent] |= on_path[i];
		trace_annotate_span(trace, span, on_path[i], shares[i]);
	}
	cause.activity = trace->steps->len ? activity_largest(cause.totals) : ACTIVITY_UNKNOWN;
	find_culprit(&cause, trace);
	trace_set_cause(trace, &cause);
}

const char *span_role_name(enum span_role role)
{
	static const char *const names[] = { "call", "wait", "work", "handoff" };

	return names[role];
}

bool attr_is_annotation(const struct attr *attr)
{
	return g_str_has_prefix(attr->key, "waitspan.");
}
