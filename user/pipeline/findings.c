#include "pipeline/findings.h"

#include "base/each.h"
#include "cause/from_path.h"
#include "model/lost.h"
#include "model/model.h"
#include "model/sessions.h"
#include "path/gain.h"
#include "summary/breakdown.h"
#include "summary/histogram.h"
#include "summary/incidents.h"
#include "summary/series.h"
#include "summary/status.h"
#include "trace/lookup.h"

/* Of the stuck requests, this many are explained. The others are taken to be like their neighbour.
 */
#define MAX_OPEN_EXPLAINED 64
#define MAX_PENDING 8
#define MAX_NAMES_LISTED 40
#define REQUESTS_SEARCHED_FOR_NAMES 1000

struct findings {
	const struct pipeline_options *options;
	struct model *model;
	struct scope scope;
	nanos_t start;       /* 0 until it is known */
	nanos_t slower_than; /* the option, or else the stream's own; or 0 */
	struct incidents *incidents;
	struct series series;
	struct histogram without; /* the latencies, had no slow request met its cause */
	uint64_t n_seen;
	bool has_match, has_others; /* some request was in scope; some was not */
	GHashTable *breakdown;
	GHashTable *absent; /* attributes that the options name, and no request has had */
	GHashTable *names;  /* attributes that some request has had */
	/* Held, until their traces are made. */
	struct {
		uint64_t key;
		struct request *request;
	} pending[MAX_PENDING];
	struct path *path;
};

struct findings *findings_new(const struct pipeline_options *options, struct model *model)
{
	struct findings *findings = g_new0(struct findings, 1);

	findings->options = options;
	findings->model = model;
	findings->scope = options->scope;
	findings->incidents = incidents_new(options->keep.slower_than);
	findings->breakdown = breakdown_new();
	findings->absent = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	findings->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	findings->path = path_new();
	if (options->by)
		g_hash_table_add(findings->absent, g_strdup(options->by));
	for (char **each = options->scope.conditions; each && *each; each++)
		g_hash_table_add(findings->absent,
				 g_strstrip(g_strndup(*each, strcspn(*each, "!="))));
	return findings;
}

void findings_free(struct findings *findings)
{
	for (int i = 0; i < MAX_PENDING && findings->pending[i].request; i++)
		model_release(findings->model, findings->pending[i].request);
	incidents_free(findings->incidents);
	series_clear(&findings->series);
	g_hash_table_unref(findings->breakdown);
	g_hash_table_unref(findings->absent);
	g_hash_table_unref(findings->names);
	path_free(findings->path);
	g_free(findings);
}

static void start_scope(struct findings *findings, nanos_t otherwise)
{
	const struct model *model = findings->model;

	if (findings->start)
		return;
	findings->start =
		model->sources->len
			? model->started + ((struct source *)model->sources->pdata[0])->wall_offset
			: otherwise;
	scope_start(&findings->scope, findings->start);
	findings->slower_than = findings->options->keep.slower_than;
	if (!findings->slower_than && model->sources->len)
		findings->slower_than = ((struct source *)model->sources->pdata[0])->threshold;
	incidents_set_threshold(findings->incidents, findings->slower_than);
}

static void note_names(struct findings *findings, const struct trace *head)
{
	hash_each(const char, name, findings->absent) {
		g_autofree char *value = trace_lookup(head, name);

		if (value)
			g_hash_table_iter_remove(&name_iter);
	}
	if (findings->n_seen++ < REQUESTS_SEARCHED_FOR_NAMES &&
	    g_hash_table_size(findings->names) < MAX_NAMES_LISTED)
		trace_list_names(head, findings->names);
}

/* `head` may be NULL if no option reads attributes. */
static bool is_in_scope(struct findings *findings, nanos_t start, const struct cause *cause,
			const struct trace *head)
{
	start_scope(findings, start);
	if (head && g_hash_table_size(findings->absent))
		note_names(findings, head);

	bool matches = scope_overlaps(&findings->scope, start, start + cause->duration) &&
		       (!head || scope_matches(&findings->scope, head));

	findings->has_match |= matches;
	findings->has_others |= !matches;
	return matches;
}

static void count(struct findings *findings, nanos_t start, const struct cause *cause,
		  const struct trace *head, bool is_slow)
{
	g_autofree char *value =
		findings->options->by ? trace_lookup(head, findings->options->by) : NULL;

	series_add(&findings->series, start, cause);
	if (findings->options->by)
		breakdown_add(findings->breakdown, value, cause, is_slow);
	if (findings->options->on_request)
		findings->options->on_request(cause, findings->options->context);
}

static void hold_for_trace(struct findings *findings, uint64_t key, struct request *outermost)
{
	for (int i = 0; i < MAX_PENDING; i++) {
		if (findings->pending[i].request && findings->pending[i].key != key)
			continue;
		if (findings->pending[i].request)
			model_release(findings->model, findings->pending[i].request);
		model_hold(outermost);
		findings->pending[i].key = key;
		findings->pending[i].request = outermost;
		return;
	}
}

nanos_t findings_least_duration(const struct request *outermost)
{
	return request_duration(outermost) +
	       (outermost->predates_attach ? outermost->root.timeline->process->source->head_start
					   : 0);
}

static bool is_slow_with_head_start(const struct findings *findings,
				    const struct request *outermost)
{
	return outermost->predates_attach && findings->slower_than &&
	       findings_least_duration(outermost) >= findings->slower_than;
}

bool findings_add_path(struct findings *findings, struct request *outermost,
		       const struct path *path, const struct cause *cause)
{
	nanos_t start = outermost->root.start + outermost->wall_offset, gain = 0;
	const char *statement = sessions_statement(outermost->root.timeline,
						   &(struct context){ .request = outermost });
	struct likeness kind = { (uintptr_t)outermost->root.name,
				 statement ? hash_text(0, statement) : 0 };

	start_scope(findings, start);

	bool is_slow = incidents_judge(findings->incidents, kind, cause) ||
		       is_slow_with_head_start(findings, outermost);
	bool has_rival = false;
	g_autoptr(Trace) head = findings->options->by || scope_reads_attributes(&findings->scope)
					? trace_head(outermost, cause)
					: NULL;

	if (!is_in_scope(findings, start, cause, head))
		return false;
	count(findings, start, cause, head, is_slow);
	if (is_slow && !cause->unfinished && !cause->incomplete &&
	    cause->activity != ACTIVITY_UNKNOWN)
		gain = path_gain(path, cause->activity, &has_rival);
	histogram_add(&findings->without, MAX(0, cause->duration - gain));

	struct incident *incident =
		is_slow ? incidents_add(findings->incidents, kind, start, cause) : NULL;

	if (incident) {
		head = head ?: trace_head(outermost, cause);
		incidents_set_worst(findings->incidents, incident, head, gain, has_rival);
		hold_for_trace(findings, incident->key, outermost);
	}
	return true;
}

bool findings_add_trace(struct findings *findings, struct trace *trace)
{
	const struct span *root = trace_span(trace, 0);
	struct likeness kind = { .name = hash_text(0, root->name) };
	bool is_slow = incidents_judge(findings->incidents, kind, &trace->cause);

	if (!is_in_scope(findings, root->start, &trace->cause, trace))
		return false;
	count(findings, root->start, &trace->cause, trace, is_slow);

	struct incident *incident =
		is_slow ? incidents_add(findings->incidents, kind, root->start, &trace->cause)
			: NULL;

	if (incident)
		incidents_set_worst(findings->incidents, incident, trace, 0, false);
	return true;
}

void findings_settle(struct findings *findings)
{
	for (int i = 0; i < MAX_PENDING && findings->pending[i].request; i++) {
		struct request *request = g_steal_pointer(&findings->pending[i].request);

		path_find(findings->path, findings->model, request);

		g_autoptr(Trace) trace =
			trace_from_path(findings->path, findings->model, &findings->options->spans);

		incidents_complete(findings->incidents, trace);
		model_release(findings->model, request);
	}
}

void findings_note_kept(struct findings *findings, const struct trace *trace)
{
	incidents_note_kept(findings->incidents, trace);
}

static bool is_stuck_now(const struct findings *findings, const struct request *outermost)
{
	nanos_t least = MIN(findings->slower_than ?: STUCK_AFTER, STUCK_AFTER);

	return findings->model->now - outermost->root.start >= MAX(least, TICK_PERIOD) &&
	       request_is_stuck(outermost);
}

/* A head for each stuck request. Several may share one. */
static GPtrArray *find_open(struct findings *findings)
{
	GPtrArray *heads = g_ptr_array_new_with_free_func((GDestroyNotify)trace_unref);
	g_autoptr(Trace) head = NULL;
	unsigned n_stuck = 0, n_passed = 0;
	struct cause cause;

	for (GList *link = findings->model->requests.head; link; link = link->next)
		n_stuck += is_stuck_now(findings, link->data);
	for (GList *link = findings->model->requests.head; link && n_passed < n_stuck;
	     link = link->next) {
		if (!is_stuck_now(findings, link->data))
			continue;

		bool is_explained = !(n_passed++ % (n_stuck / MAX_OPEN_EXPLAINED + 1));

		if (is_explained) {
			path_sketch(findings->path, findings->model, link->data);
			cause_from_path(&cause, findings->path);
		}
		/* A neighbour's cause will do, but not its attributes. */
		if (is_explained || scope_reads_attributes(&findings->scope)) {
			if (!is_explained)
				cause.duration = findings->model->now -
						 ((struct request *)link->data)->root.start;
			g_clear_pointer(&head, trace_unref);
			head = trace_head(link->data, &cause);
		}
		if (head && is_in_scope(findings, trace_span(head, 0)->start, &head->cause, head))
			g_ptr_array_add(heads, trace_ref(head));
	}
	return heads;
}

static void narrow_to_scope(const struct scope *scope, struct overview *overview)
{
	nanos_t end = MIN(overview->start + overview->elapsed, scope->to);

	for (guint i = overview->troubles->len; i--;) {
		const struct trouble *trouble =
			&g_array_index(overview->troubles, struct trouble, i);

		if (scope->request ||
		    !scope_overlaps(scope, trouble->start, trouble->start + trouble->duration))
			g_array_remove_index(overview->troubles, i);
	}
	if (scope->request || !scope_overlaps(scope, overview->now, overview->now)) {
		g_array_set_size(overview->stuck, 0);
		g_array_set_size(overview->blocked, 0);
	}
	for (guint i = overview->participation->len;
	     i-- && overview->now && (scope->since.kind || scope->until.kind);) {
		nanos_t start = g_array_index(overview->participation, struct participation, i)
					.window_start;

		if (!scope_overlaps(scope, start, start + overview->window - 1))
			g_array_remove_index(overview->participation, i);
	}
	overview->start = MAX(overview->start, scope->from);
	overview->elapsed = overview->elapsed ? MAX(0, end - overview->start) : 0;
}

void findings_report(struct findings *findings, struct overview *overview, bool with_open)
{
	start_scope(findings, 0);

	g_autoptr(GPtrArray) open = with_open ? find_open(findings) : NULL;
	nanos_t without = histogram_quantile(&findings->without, 0.99);

	overview->start = findings->start;
	narrow_to_scope(&findings->scope, overview);
	incidents_report(findings->incidents, open, overview);
	series_report(&findings->series, overview);
	overview->by = overview_text(overview, findings->options->by);
	breakdown_report(findings->breakdown, overview);

	bool is_credible = overview->incidents->len && without && without < overview->p99 / 2;

	array_each(const struct incident, incident, overview->incidents)
		is_credible &= incident->gain || !incident->worst;
	overview->p99_without = is_credible ? without : 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void findings_tell_of_absent_names(const struct findings *findings)
{
	guint count;
	g_autofree char **names = (char **)g_hash_table_get_keys_as_array(findings->names, &count);

	qsort(names, count, sizeof(*names), by_name);

	g_autofree char *list = g_strjoinv(", ", names);

	hash_each(const char, name, findings->absent) {
		g_autofree char *message =
			g_strdup_printf("warning: no request has an attribute \"%s\"\n  there are: "
					"name, cause, reason, culprit, process%s%s",
					name, count ? ", " : "", list);

		if (findings->n_seen)
			findings->options->notice(message);
	}
	if (findings->options->notice && findings->has_others && !findings->has_match &&
	    !findings->scope.request && !g_hash_table_size(findings->absent))
		findings->options->notice("warning: there were requests, but --where, --since or "
					  "--until left out all\n"
					  "  --by ATTRIBUTE lists the values that they have");
}
