#include "import/span_path.h"

#include <string.h>

#include "base/text.h"
#include "import/tree_path.h"

/* Jaeger has had two ways to say it: a consumer under a producer, and a link to the parent. */
static bool is_detached(const struct trace *trace, const struct span *span)
{
	if (span->parent == NO_INDEX)
		return false;
	if (span->kind == SPAN_CONSUMER && trace_span(trace, span->parent)->kind == SPAN_PRODUCER)
		return true;
	for (guint i = 0; span->links && i < span->links->len; i++) {
		const struct span_link *link = &g_array_index(span->links, struct span_link, i);

		if (link->span_id == span->parent_id &&
		    !memcmp(link->trace_id, trace->id, sizeof(trace->id)) &&
		    g_strcmp0(attr_text(link->attrs, "opentracing.ref_type"), "child_of") != 0)
			return true;
	}
	return false;
}

static bool stated_activity(const struct span *span, enum activity *activity)
{
	const char *name = attr_text(span->attrs, "waitspan.activity");

	for (*activity = 0; name && *activity < N_ACTIVITIES; ++*activity)
		if (!strcmp(name, activity_name(*activity)))
			return true;
	return false;
}

/*
 * A span says where time went, and not what it went to. But a trace that waitspan wrote has totals,
 * and if the time outside its waits was nearly all on a CPU, they show it.
 */
static enum activity unstated_activity(const struct trace *trace, const GArray *sections)
{
	nanos_t cpu = attr_int(trace_span(trace, 0)->attrs, "waitspan.critical.cpu_ns");
	nanos_t unstated = 0;
	enum activity activity;

	array_each(const struct tree_section, section, sections) {
		nanos_t length = section->end - section->start;

		if (!stated_activity(trace_span(trace, section->node), &activity))
			unstated += length;
		else if (activity == ACTIVITY_CPU && cpu > 0)
			cpu -= length;
	}
	return cpu > 0 && cpu >= unstated / 10 * 9 ? ACTIVITY_CPU : ACTIVITY_UNKNOWN;
}

static void add_steps(struct trace *trace, const GArray *sections)
{
	g_autofree bool *has_children = g_new0(bool, trace->spans->len);
	enum activity otherwise = unstated_activity(trace, sections);

	for (guint i = 1; i < trace->spans->len; i++)
		has_children[trace_span(trace, i)->parent] = true;
	array_each(const struct tree_section, section, sections) {
		const struct span *span = trace_span(trace, section->node);
		struct step step = { section->start, section->end, .span = section->node,
				     .lane = span->lane, .function = span->name };
		bool calls_out = span->kind == SPAN_CLIENT && !has_children[section->node];

		if (!stated_activity(span, &step.activity))
			step.activity = calls_out ? ACTIVITY_PEER : otherwise;
		if (step.activity == ACTIVITY_PEER)
			step.object = attr_text(span->attrs, "peer.service")
					      ?: attr_text(span->attrs, "server.address");
		g_array_append_val(trace->steps, step);
	}
}

void span_path_mark(struct trace *trace)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct tree_node));

	array_each(const struct span, span, trace->spans) {
		struct tree_node node = { span->start, span->end, span->parent,
					  is_detached(trace, span), false };

		g_array_append_val(nodes, node);
	}
	g_autoptr(GArray) sections = tree_path(nodes);

	span_lanes_add(trace, nodes);
	add_steps(trace, sections);
	/* What a tracer saw is more exact than what can be read back from its spans. */
	if (!attr_find(trace_span(trace, 0)->attrs, "waitspan.cause"))
		span_path_annotate(trace);
}

static void annotate_shares(struct trace *trace)
{
	g_autofree nanos_t *shares = g_new0(nanos_t, trace->spans->len);
	g_autofree bool *on_path = g_new0(bool, trace->spans->len);

	array_each(const struct step, step, trace->steps)
		shares[step->span] += step->end - step->start;
	for (guint i = trace->spans->len; i--;) {
		const struct span *span = trace_span(trace, i);

		on_path[i] |= shares[i] || !i;
		if (i)
			on_path[span->parent] |= on_path[i];
		if (!attr_find(span->attrs, "waitspan.kind"))
			attr_set_text(trace, span->attrs, "waitspan.kind", "call");
		attr_set_bool(trace, span->attrs, "waitspan.critical.on_path", on_path[i]);
		attr_set_int(trace, span->attrs, "waitspan.critical.ns", shares[i]);
	}
}

static enum activity annotate_totals(struct trace *trace, GArray *attrs)
{
	nanos_t totals[N_ACTIVITIES] = { 0 };
	enum activity cause = ACTIVITY_UNKNOWN;

	array_each(const struct step, step, trace->steps)
		totals[step->activity] += step->end - step->start;
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++) {
		g_autofree char *key =
			g_strdup_printf("waitspan.critical.%s_ns", activity_name(activity));

		if (totals[activity])
			attr_set_int(trace, attrs, key, totals[activity]);
		if (totals[activity] > totals[cause])
			cause = activity;
	}
	attr_set_text(trace, attrs, "waitspan.cause", activity_name(cause));
	return cause;
}

/* A step of the function that has most of the activity, and how much that is. */
static const struct step *find_culprit(const struct trace *trace, enum activity cause,
				       nanos_t *most)
{
	g_autoptr(GHashTable) totals = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct step *culprit = NULL;

	*most = 0;
	array_each(const struct step, step, trace->steps) {
		if (step->activity != cause)
			continue;
		nanos_t *total = g_hash_table_lookup(totals, step->function);

		if (!total) {
			total = g_new0(nanos_t, 1);
			g_hash_table_insert(totals, (char *)step->function, total);
		}
		*total += step->end - step->start;
		if (*total > *most) {
			*most = *total;
			culprit = step;
		}
	}
	return culprit;
}

void span_path_annotate(struct trace *trace)
{
	GArray *attrs = trace_span(trace, 0)->attrs;
	nanos_t time;

	annotate_shares(trace);
	const struct step *culprit = find_culprit(trace, annotate_totals(trace, attrs), &time);

	if (!attr_find(attrs, "waitspan.unfinished"))
		attr_set_bool(trace, attrs, "waitspan.unfinished", false);
	if (!attr_find(attrs, "waitspan.complete"))
		attr_set_bool(trace, attrs, "waitspan.complete", true);
	if (!culprit)
		return;
	const struct resource *where =
		trace_resource(trace, trace_lane(trace, culprit->lane)->resource);
	g_autofree char *summary = g_strdup_printf("%s of %s went to %s in %s", duration_text(time),
						   duration_text(trace_duration(trace)),
						   culprit->function, where->label);

	attr_set_text(trace, attrs, "waitspan.summary", summary);
	attr_set_text(trace, attrs, "waitspan.culprit.function", culprit->function);
	attr_set_text(trace, attrs, "waitspan.culprit.object", culprit->object);
	if (attr_int(where->attrs, "process.pid"))
		attr_set_int(trace, attrs, "waitspan.culprit.pid",
			     attr_int(where->attrs, "process.pid"));
}
