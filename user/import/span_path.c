#include "import/span_path.h"

#include <string.h>

#include "import/span_lanes.h"
#include "import/tree_path.h"
#include "trace/annotate.h"

/* Jaeger has had two ways to say it: a consumer under a producer, and a link to the parent. */
bool span_is_detached(const struct trace *trace, const struct span *span)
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

static bool stated_activity(const struct span *span, const char *key, enum activity *activity)
{
	const char *name = attr_text(span->attrs, key);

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

		if (!stated_activity(trace_span(trace, section->node), "waitspan.activity",
				     &activity))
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

		if (!stated_activity(span, "waitspan.activity", &step.activity))
			step.activity = calls_out ? ACTIVITY_PEER : otherwise;
		if (step.activity == ACTIVITY_PEER)
			step.object = attr_text(span->attrs, "peer.service")
					      ?: attr_text(span->attrs, "server.address");
		g_array_append_val(trace->steps, step);
	}
}

static void read_role(struct span *span)
{
	const char *kind = attr_text(span->attrs, "waitspan.kind");

	for (enum span_role role = 0; kind && role <= SPAN_ROLE_HANDOFF; role++)
		if (!strcmp(kind, span_role_name(role)))
			span->role = role;
	span->other_statement = attr_text(span->attrs, "waitspan.request.db.query.text");
}

static bool has_flag(const GArray *attrs, const char *key, bool flag)
{
	const struct attr *attr = attr_find(attrs, key);

	return attr && attr->type == ATTR_BOOL && attr->flag == flag;
}

static void read_underlying(struct underlying *beneath, const GArray *attrs)
{
	for (enum reason reason = REASON_NONE + 1; reason < N_REASONS; reason++)
		if (!g_strcmp0(attr_text(attrs, "waitspan.reason"), reason_name(reason)))
			beneath->reason = reason;
	beneath->disk = attr_text(attrs, "waitspan.disk");
	beneath->share = (double)CLAMP(attr_int(attrs, "waitspan.holder.percent"), 0, 100) / 100;
	beneath->by_requests = has_flag(attrs, "waitspan.holder.by_requests", true);
	beneath->service_time = MAX(0, attr_int(attrs, "waitspan.disk.service_ns"));
	beneath->cgroup = attr_text(attrs, "waitspan.holder.cgroup");
}

/* The attributes have no thread ids, so a lock's holder counts only as a session or the culprit. */
static void read_holder(struct cause *cause, const GArray *attrs)
{
	struct party *holder = &cause->holder;
	const char *process = attr_text(attrs, "waitspan.holder.process");
	const char *thread = attr_text(attrs, "waitspan.holder.thread");
	uint32_t pid = attr_int(attrs, "waitspan.holder.pid");

	cause->is_deadlock = has_flag(attrs, "waitspan.deadlock", true);
	holder->session = attr_int(attrs, "waitspan.holder.session");
	holder->statement = attr_text(attrs, "waitspan.holder.statement");
	holder->in_transaction = has_flag(attrs, "waitspan.holder.idle_in_transaction", true);
	holder->in_statement = !holder->in_transaction && cause->activity != ACTIVITY_PEER;
	if (!thread) {
		cause->beneath.process = process;
		cause->beneath.pid = pid;
	} else {
		holder->place = (struct place){ .process = process, .thread = thread };
		holder->pid = pid;
	}
	if (holder->session ||
	    (thread && pid == cause->culprit.pid && cause->activity != ACTIVITY_RUNQUEUE &&
	     !g_strcmp0(thread, cause->culprit.place.thread)))
		cause->held = HELD_LOCK;
}

/* What our tracer saw is more exact than what can be read back from its spans. */
static void read_cause(struct trace *trace)
{
	const GArray *attrs = trace_span(trace, 0)->attrs;
	struct cause *cause = &trace->cause;

	cause->incomplete |= has_flag(attrs, "waitspan.complete", false);
	cause->unfinished = has_flag(attrs, "waitspan.unfinished", true);
	if (!stated_activity(trace_span(trace, 0), "waitspan.cause", &cause->activity)) {
		trace_annotate_from_steps(trace);
		return;
	}
	cause->duration = trace_duration(trace);
	array_each(const struct step, step, trace->steps)
		cause->totals[step->activity] += step->end - step->start;
	read_underlying(&cause->beneath, attrs);
	cause->predates_attach = has_flag(attrs, "waitspan.began_earlier", true);
	g_strlcpy(cause->state, attr_text(attrs, "waitspan.state") ?: "", sizeof(cause->state));
	cause->culprit.pid = attr_int(attrs, "waitspan.culprit.pid");
	cause->culprit.place.process = attr_text(attrs, "waitspan.culprit.process");
	cause->culprit.place.thread = attr_text(attrs, "waitspan.culprit.thread");
	cause->culprit.place.function = attr_text(attrs, "waitspan.culprit.function");
	cause->object = attr_text(attrs, "waitspan.culprit.object");
	cause->awaited = attr_text(attrs, "waitspan.awaited");
	read_holder(cause, attrs);
	trace->summary = attr_text(attrs, "waitspan.summary");
}

void span_path_mark(struct trace *trace)
{
	g_autoptr(GArray) nodes = g_array_new(FALSE, FALSE, sizeof(struct tree_node));

	array_each(struct span, span, trace->spans) {
		struct tree_node node = { span->start, span->end, span->parent,
					  span_is_detached(trace, span), false };

		g_array_append_val(nodes, node);
		read_role(span);
	}
	g_autoptr(GArray) sections = tree_path(nodes);

	span_lanes_add(trace, nodes);
	add_steps(trace, sections);
	read_cause(trace);
}
