#include "summary/route.h"

#include <string.h>

#include "base/compare.h"
#include "summary/stages.h"

#define LEAST_UNNAMED 0.02

struct visit {
	struct stage stage; /* with the routes' own text */
	const char *process_kind, *thread_kind;
	uint64_t identity; /* the same for the same step of another request */
};

struct sampled_path {
	const char *name;
	nanos_t duration;
	GArray *visits;
};

struct routes {
	GPtrArray *sample;
	uint64_t offered, slot; /* the latest request takes that place in the sample */
	GHashTable *text;
	size_t text_bytes;
	GHashTable *requests; /* the count for each name */
};

/* One step over all requests. */
struct step_tally {
	GArray *times;
	const struct visit *first;
	bool process_varies, thread_varies;
	nanos_t votes[N_ACTIVITIES];
};

static void path_free(void *data)
{
	g_array_unref(((struct sampled_path *)data)->visits);
	g_free(data);
}

struct routes *routes_new(void)
{
	struct routes *routes = g_atomic_rc_box_new0(struct routes);

	routes->sample = g_ptr_array_new_with_free_func(path_free);
	routes->text = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	routes->requests = g_hash_table_new(NULL, NULL);
	return routes;
}

struct routes *routes_ref(struct routes *routes)
{
	return g_atomic_rc_box_acquire(routes);
}

static void routes_clear(void *data)
{
	struct routes *routes = data;

	g_ptr_array_unref(routes->sample);
	g_hash_table_unref(routes->text);
	g_hash_table_unref(routes->requests);
}

void routes_free(struct routes *routes)
{
	g_atomic_rc_box_release_full(routes, routes_clear);
}

/* Equal text is one pointer. */
static const char *own_text(struct routes *routes, const char *text)
{
	char *copy = g_hash_table_lookup(routes->text, text ?: "");

	if (copy)
		return copy;
	if (routes->text_bytes > ROUTES_MAX_TEXT)
		return "(other)";
	copy = g_strdup(text ?: "");
	g_hash_table_add(routes->text, copy);
	routes->text_bytes += strlen(copy) + 64;
	return copy;
}

/* "msgr-worker-2" is a "msgr-worker-*". */
static const char *kind_of(struct routes *routes, const char *name)
{
	g_autoptr(GString) kind = g_string_new(NULL);

	for (const char *at = name; *at; at++)
		if (!g_ascii_isdigit(*at))
			g_string_append_c(kind, *at);
		else if (!g_ascii_isdigit(at[1]))
			g_string_append_c(kind, '*');
	return own_text(routes, kind->str);
}

static void add_visit(struct routes *routes, GArray *visits, const struct stage *stage)
{
	struct visit visit = { *stage, kind_of(routes, stage->process),
			       kind_of(routes, stage->thread),
			       hash_mix(stage->hop, stage->trip << 8) };

	visit.stage.host = own_text(routes, stage->host);
	visit.stage.process = own_text(routes, stage->process);
	visit.stage.thread = own_text(routes, stage->thread);
	visit.stage.call = own_text(routes, stage->call);
	visit.stage.key = own_text(routes, stage->key);
	visit.identity = hash_text(visit.identity, visit.process_kind);
	visit.identity = hash_text(visit.identity, visit.thread_kind);
	visit.identity = hash_text(visit.identity, visit.stage.call);
	/* A second time through the same place is another step. */
	array_each(const struct visit, earlier, visits)
		if (earlier->identity == visit.identity)
			visit.identity++;
	g_array_append_val(visits, visit);
}

/* Reservoir sampling, so that every request so far has the same chance to be in the sample. */
bool routes_offer(struct routes *routes, const char *request_name)
{
	g_autofree char *repaired = g_utf8_validate(request_name, -1, NULL)
					    ? NULL
					    : g_utf8_make_valid(request_name, -1);
	char *name = (char *)own_text(routes, repaired ?: request_name);
	size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(routes->requests, name));

	g_hash_table_insert(routes->requests, name, GSIZE_TO_POINTER(count + 1));
	routes->slot = routes->offered++;
	if (routes->slot >= ROUTES_MAX_REQUESTS)
		routes->slot = hash_mix(0, routes->slot) % routes->offered;
	return routes->slot < ROUTES_MAX_REQUESTS;
}

void routes_add(struct routes *routes, const struct trace *trace)
{
	const char *name = own_text(routes, trace_span(trace, 0)->name);
	g_autoptr(GArray) stages = stages_of(trace);
	struct sampled_path *path = g_new(struct sampled_path, 1);

	*path = (struct sampled_path){ name, trace_duration(trace),
				       g_array_sized_new(FALSE, FALSE, sizeof(struct visit),
							 stages->len) };
	array_each(const struct stage, stage, stages)
		add_visit(routes, path->visits, stage);
	if (routes->slot < routes->sample->len)
		g_ptr_array_remove_index_fast(routes->sample, routes->slot);
	g_ptr_array_add(routes->sample, path);
}

/* By time, and by the processes crossed: a client's request outranks the server's part of it. */
static const char *heaviest_name(const struct routes *routes)
{
	g_autoptr(GHashTable) weights = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const char *heaviest = "";
	double most = -1;

	for (guint i = 0; i < routes->sample->len; i++) {
		const struct sampled_path *path = routes->sample->pdata[i];
		double *weight = g_hash_table_lookup(weights, path->name);
		unsigned hops = 0;

		if (!weight)
			g_hash_table_insert(weights, (char *)path->name,
					    weight = g_new0(double, 1));
		array_each(const struct visit, visit, path->visits)
			hops = MAX(hops, visit->stage.hop);
		*weight += (1.0 + hops) * path->duration;
		if (*weight > most) {
			most = *weight;
			heaviest = path->name;
		}
	}
	return heaviest;
}

static GPtrArray *paths_named(const struct routes *routes, const char *name)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (guint i = 0; i < routes->sample->len; i++)
		if (!g_strcmp0(((struct sampled_path *)routes->sample->pdata[i])->name, name))
			g_ptr_array_add(chosen, routes->sample->pdata[i]);
	return chosen;
}

static void tally_free(void *data)
{
	g_array_unref(((struct step_tally *)data)->times);
	g_free(data);
}

static void tally_visit(GHashTable *tallies, const struct visit *visit)
{
	struct step_tally *tally = g_hash_table_lookup(tallies, &visit->identity);

	if (!tally) {
		tally = g_new0(struct step_tally, 1);
		tally->times = g_array_new(FALSE, FALSE, sizeof(nanos_t));
		tally->first = visit;
		g_hash_table_insert(tallies, (void *)&visit->identity, tally);
	}
	g_array_append_vals(tally->times, &visit->stage.time, 1);
	tally->process_varies |= visit->stage.process != tally->first->stage.process;
	tally->thread_varies |= visit->stage.thread != tally->first->stage.thread;
	/* A vote each: one stall must not name the typical step. */
	tally->votes[visit->stage.activity]++;
}

static int shortest_first(const void *a, const void *b)
{
	return ORDER(*(const nanos_t *)a, *(const nanos_t *)b);
}

static struct spread spread_of(GArray *times)
{
	g_array_sort(times, shortest_first);
	return (struct spread){ g_array_index(times, nanos_t, (times->len - 1) / 2),
				g_array_index(times, nanos_t, (times->len * 99 + 99) / 100 - 1) };
}

/* A step counts for a path if most requests have it, and against it otherwise. */
static const struct sampled_path *most_typical(const GPtrArray *sample, GHashTable *tallies)
{
	const struct sampled_path *best = NULL;
	int64_t best_score = INT64_MIN;

	for (guint i = 0; i < sample->len; i++) {
		const struct sampled_path *path = sample->pdata[i];
		int64_t score = 0;

		array_each(const struct visit, visit, path->visits) {
			const struct step_tally *tally =
				g_hash_table_lookup(tallies, &visit->identity);

			score += 2 * (int64_t)tally->times->len - sample->len;
		}
		if (score > best_score) {
			best = path;
			best_score = score;
		}
	}
	return best;
}

static struct route_step step_of(const struct visit *visit, struct step_tally *tally,
				 guint requests)
{
	return (struct route_step){
		.host = visit->stage.host,
		.process = tally->process_varies ? visit->process_kind : visit->stage.process,
		.process_kind = visit->process_kind,
		.thread = tally->thread_varies ? visit->thread_kind : visit->stage.thread,
		.thread_kind = visit->thread_kind,
		.hop = visit->stage.hop,
		.call = visit->stage.call,
		.activity = activity_largest(tally->votes),
		.arrival = visit->stage.arrival,
		.key = visit->stage.key,
		.time = spread_of(tally->times),
		.share = (double)tally->times->len / requests,
	};
}

struct route *routes_typical(const struct routes *routes, const char *preferred)
{
	struct route *route = g_new0(struct route, 1);
	g_autoptr(GPtrArray) wanted = paths_named(routes, preferred);
	g_autoptr(GPtrArray) sample =
		wanted->len ? g_steal_pointer(&wanted) : paths_named(routes, heaviest_name(routes));
	g_autoptr(GArray) durations = g_array_new(FALSE, FALSE, sizeof(nanos_t));
	g_autoptr(GHashTable) tallies =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, tally_free);

	route->name = "";
	route->steps = g_array_new(FALSE, FALSE, sizeof(struct route_step));
	if (!sample->len)
		return route;
	for (guint i = 0; i < sample->len; i++) {
		const struct sampled_path *path = sample->pdata[i];

		route->name = path->name;
		g_array_append_vals(durations, &path->duration, 1);
		array_each(const struct visit, visit, path->visits)
			tally_visit(tallies, visit);
	}
	route->requests = GPOINTER_TO_SIZE(g_hash_table_lookup(routes->requests, route->name));
	route->time = spread_of(durations);
	const struct sampled_path *typical = most_typical(sample, tallies);

	array_each(const struct visit, visit, typical->visits) {
		struct route_step step =
			step_of(visit, g_hash_table_lookup(tallies, &visit->identity), sample->len);

		step.minor = !*step.call && !visit->stage.alone &&
			     step.time.median < route->time.median * LEAST_UNNAMED;
		g_array_append_val(route->steps, step);
	}
	return route;
}

void route_free(struct route *route)
{
	g_array_unref(route->steps);
	g_free(route);
}
