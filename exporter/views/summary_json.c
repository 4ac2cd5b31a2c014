#include "exporter/views/summary_json.h"

#include "cause/wording.h"
#include "exporter/views/screen.h"
#include "exporter/views/wording.h"

#define number(value) ((json_int_t)(value))

json_t *counters_object(const struct counters *counters)
{
	const struct {
		const char *name;
		uint64_t value;
	} fields[] = {
		{ "requests", counters->requests },
		{ "requests_incomplete", counters->incomplete },
		{ "requests_unfinished", counters->unfinished },
		{ "requests_dropped", counters->requests_dropped },
		{ "requests_lost", counters->requests_lost },
		{ "long_polls", counters->long_polls },
		{ "background_requests", counters->background_requests },
		{ "multiplexed_connections", counters->multiplexed_connections },
		{ "outages_dropped", counters->outages_dropped },
		{ "traces_kept", counters->traces_kept },
		{ "spans_exported", counters->spans_exported },
		{ "spans_dropped", counters->spans_dropped },
		{ "events", counters->events },
		{ "events_lost", counters->events_lost },
		{ "bad_reads", counters->bad_reads },
		{ "stacks_lost", counters->stacks_lost },
	};
	json_t *object = json_object();

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		json_object_set_new(object, fields[i].name, json_integer(fields[i].value));
	return object;
}

static json_t *bucket_object(const void *item)
{
	const struct latency_bucket *bucket = item;

	return json_pack("{sI sI sI}", "from_ns", number(bucket->from), "to_ns", number(bucket->to),
			 "requests", number(bucket->requests));
}

static json_t *cause_object(const void *item)
{
	const struct place_share *cause = item;

	return json_pack("{ss ss? ss? ss? ss? ss? sf sf sf}", "activity",
			 activity_name(cause->activity), "process", cause->process, "thread",
			 cause->thread, "function", cause->function, "object", cause->object,
			 "place", cause->place, "typical", cause->typical, "slowest",
			 cause->slowest, "overall", cause->overall);
}

static json_t *stuck_object(const void *item)
{
	const struct open_request *request = item;

	return json_pack("{ss? sI ss?}", "name", request->name, "age_ns", number(request->age),
			 "summary", request->summary);
}

static json_t *trouble_object(const void *item)
{
	static const char *const kinds[] = { [TROUBLE_STOPPED] = "stopped",
					     [TROUBLE_EXITED] = "exited",
					     [TROUBLE_UNREAD] = "unread",
					     [TROUBLE_LOSSY] = "lossy" };
	const struct trouble *trouble = item;

	return json_pack("{ss sI ss? sI so? ss}", "kind", kinds[trouble->kind], "pid",
			 number(trouble->pid), "process", trouble->process, "start_ns",
			 number(trouble->start), "end_ns",
			 trouble->lasts ? NULL : json_integer(trouble->start + trouble->duration),
			 "summary", trouble->summary);
}

static json_t *blocked_object(const void *item)
{
	const struct blocked_thread *thread = item;

	return json_pack("{sI sI ss? ss? ss? ss? sI}", "pid", number(thread->pid), "tid",
			 number(thread->tid), "thread", thread->name, "on", thread->on, "function",
			 thread->function, "request", thread->request, "duration_ns",
			 number(thread->duration));
}

static json_t *participation_object(const void *item)
{
	const struct participation *entry = item;

	return json_pack("{sI ss ss sf sf}", "window_start_ns", number(entry->window_start),
			 "group_by", group_by_name(entry->group_by), "group", entry->group,
			 "participation", entry->participation, "time_share", entry->time_share);
}

static json_t *list_of(GArray *items, json_t *(*convert)(const void *item))
{
	json_t *list = json_array();

	for (size_t i = 0; i < items->len; i++)
		json_array_append_new(list,
				      convert(items->data + i * g_array_get_element_size(items)));
	return list;
}

/* The activities whose amount is not 0. */
static json_t *activities_object(const int64_t amounts[N_ACTIVITIES])
{
	json_t *object = json_object();

	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		if (amounts[activity])
			json_object_set_new(object, activity_name(activity),
					    json_integer(amounts[activity]));
	return object;
}

static json_t *culprit_object(const struct cause *cause)
{
	const struct party *culprit = &cause->culprit;
	g_autofree char *object = cause_object_text(cause);

	return json_pack("{so? ss? ss? ss? ss?}", "pid",
			 culprit->pid ? json_integer(culprit->pid) : NULL, "process",
			 culprit->place.process, "thread", culprit->place.thread, "function",
			 culprit->place.function, "object", object);
}

json_t *request_object(const struct trace *trace)
{
	const struct span *root = trace_span(trace, 0);
	char id[33];

	return json_pack("{ss? ss? ss? ss ss sI sI ss? ss? so so sb sb}", "title", trace->title,
			 "reason", reason_name(trace->cause.beneath.reason), "state",
			 *trace->cause.state ? trace->cause.state : NULL, "trace_id",
			 trace_id_text(trace, id), "name", root->name, "start_ns",
			 number(root->start), "duration_ns", number(trace_duration(trace)), "cause",
			 activity_name(trace->cause.activity), "summary", trace->summary, "culprit",
			 culprit_object(&trace->cause), "critical_ns",
			 activities_object(trace->cause.totals), "complete",
			 !trace->cause.incomplete, "unfinished", trace->cause.unfinished);
}

static json_t *optional_number(int64_t value)
{
	return value ? json_integer(value) : json_null();
}

json_t *incident_object(const struct incident *incident)
{
	const struct trace *worst = incident->worst;
	char id[33];

	return json_pack("{sI so sI sI sI ss ss? ss? ss ss? ss? ss? so so si so}", "start_ns",
			 number(incident->start), "end_ns",
			 incident->lasts ? json_null() : json_integer(incident->end), "requests",
			 number(incident->requests), "stuck",
			 number(incident->lasts ? incident->stuck : 0), "worst_ns",
			 number(incident->worst_time), "cause", activity_name(incident->activity),
			 "reason", worst ? reason_name(worst->cause.beneath.reason) : NULL, "state",
			 worst && *worst->cause.state ? worst->cause.state : NULL, "headline",
			 incident->headline, "summary", worst ? worst->summary : incident->headline,
			 "trace_id", worst ? trace_id_text(worst, id) : NULL, "title",
			 worst ? request_title(worst) : NULL, "culprit",
			 worst ? culprit_object(&worst->cause)
			       : json_pack("{sI ss?}", "pid", number(incident->pid), "process",
					   incident->process),
			 "gain_ns", optional_number(incident->gain), "count", incident->count,
			 "period_ns", optional_number(incident->period));
}

static json_t *incident_item(const void *item)
{
	return incident_object(item);
}

static json_t *value_object(const void *item)
{
	const struct value_row *row = item;

	return json_pack("{ss sI sI sI sI sI so}", "value", row->value, "requests",
			 number(row->requests), "slow", number(row->slow), "p50_ns",
			 number(row->p50), "p99_ns", number(row->p99), "max_ns", number(row->max),
			 "critical_ns", activities_object(row->totals));
}

static json_t *findings_object(const struct overview *overview)
{
	return json_pack("{so ss? sI so so so?}", "cost_ns", optional_number(overview->cost),
			 "host", overview->host, "start_ns", number(overview->start), "incidents",
			 list_of(overview->incidents, incident_item), "p99_without_incidents_ns",
			 optional_number(overview->p99_without), "by",
			 overview->by ? json_pack("{ss so}", "attribute", overview->by, "values",
						  list_of(overview->values, value_object))
				      : NULL);
}

json_t *summary_object(const struct overview *overview)
{
	json_t *worst = json_array();
	json_t *latency = json_pack("{sI sI sI sI so}", "p50_ns", number(overview->p50), "p90_ns",
				    number(overview->p90), "p99_ns", number(overview->p99),
				    "max_ns", number(overview->max), "histogram",
				    list_of(overview->latencies, bucket_object));

	for (guint i = 0; i < overview->worst->len; i++)
		json_array_append_new(worst, request_object(overview->worst->pdata[i]));
	json_t *all = json_pack(
		"{si ss? sI sI so so  so so so so so sI so so sf sI}", "version", SUMMARY_VERSION,
		"description", overview->description, "elapsed_ns", number(overview->elapsed),
		"requests", number(overview->counters.requests), "requests_by_cause",
		activities_object(overview->by_cause), "latency", latency, "causes",
		list_of(overview->causes, cause_object), "worst", worst, "stuck",
		list_of(overview->stuck, stuck_object), "blocked",
		list_of(overview->blocked, blocked_object), "targets",
		list_of(overview->troubles, trouble_object), "window_ns", number(overview->window),
		"participation", list_of(overview->participation, participation_object), "counters",
		counters_object(&overview->counters), "coverage", overview->coverage,
		"probe_cost_ns", number(overview->probe_cost));

	json_object_update_new(all, findings_object(overview));
	return all;
}

char *json_document(json_t *object)
{
	/* ASCII only: a name's C1 controls and direction marks must not reach a terminal. */
	g_autofree char *text =
		json_dumps(object, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));

	json_decref(object);
	return g_strconcat(text, "\n", NULL);
}

char *summary_json(const struct overview *overview)
{
	return json_document(summary_object(overview));
}
