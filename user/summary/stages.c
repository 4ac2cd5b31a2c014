#include "summary/stages.h"

#include "base/compare.h"

#define BRIEF 0.05
#define MAX_HOPS 32
#define MAX_EDGES_SEARCHED 4096

struct stage_draft {
	struct stage stage;
	uint32_t resource, lane;
	nanos_t start, end, spent[N_ACTIVITIES];
};

static bool same_thread(const struct stage_draft *a, const struct stage_draft *b)
{
	return a->resource == b->resource && a->lane == b->lane;
}

/* The draft of this visit to a thread that is in the same call, or else a new one. */
static struct stage_draft *draft_for(GArray *drafts, const struct stage_draft *wanted)
{
	for (guint i = drafts->len; i > 0 && drafts->len - i < MAX_STAGES; i--) {
		struct stage_draft *draft = &g_array_index(drafts, struct stage_draft, i - 1);

		if (!same_thread(draft, wanted))
			break;
		if (!g_strcmp0(draft->stage.call, wanted->stage.call))
			return draft;
	}
	g_array_append_vals(drafts, wanted, 1);
	return &g_array_index(drafts, struct stage_draft, drafts->len - 1);
}

static void add_draft(GArray *drafts, const struct stage_draft *addition)
{
	struct stage_draft *draft =
		draft_for(drafts, &(struct stage_draft){ .stage.call = addition->stage.call,
							 .resource = addition->resource,
							 .lane = addition->lane,
							 .start = addition->start });

	draft->end = addition->end;
	draft->stage.time += addition->stage.time;
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		draft->spent[activity] += addition->spent[activity];
}

static GArray *draft_steps(const struct trace *trace)
{
	GArray *drafts = g_array_new(FALSE, FALSE, sizeof(struct stage_draft));

	array_each(const struct step, step, trace->steps) {
		const struct span *span = trace_span(trace, step->span);
		const struct span *call = trace_step_call(trace, step);
		uint32_t lane = step->lane != NO_INDEX ? step->lane : span->lane;
		struct stage_draft draft = {
			.stage = { .call = call ? call->name : NULL,
				   .time = step->end - step->start },
			.resource = lane != NO_INDEX ? trace_lane(trace, lane)->resource
						     : span->resource,
			.lane = lane,
			.start = step->start,
			.end = step->end,
		};

		/* The gaps that part sibling spans belong to their parent only in name. */
		if (draft.stage.time <= MICROSECOND && drafts->len)
			continue;
		draft.spent[step->activity] = draft.stage.time;
		add_draft(drafts, &draft);
	}
	return drafts;
}

static int longest_first(const void *a, const void *b)
{
	const struct stage_draft *x = a, *y = b;

	return ORDER(y->stage.time, x->stage.time);
}

/* Leaves out the shortest if there are too many, and joins the visits that only those had parted.
 */
static GArray *notable_drafts(GArray *drafts)
{
	GArray *notable = g_array_new(FALSE, FALSE, sizeof(struct stage_draft));
	nanos_t least = 0;

	if (drafts->len > MAX_STAGES) {
		g_autoptr(GArray) sorted = g_array_copy(drafts);

		g_array_sort(sorted, longest_first);
		least = g_array_index(sorted, struct stage_draft, MAX_STAGES - 1).stage.time;
	}
	array_each(const struct stage_draft, draft, drafts)
		if (notable->len < MAX_STAGES && draft->stage.time >= least)
			add_draft(notable, draft);
	return notable;
}

/* The last mark that its thread hit meanwhile, or NULL. */
static const char *last_mark(const struct trace *trace, const struct stage_draft *draft)
{
	const struct span_event *last = NULL;

	array_each(const struct span, span, trace->spans) {
		if (!span->events)
			continue;
		array_each(const struct span_event, mark, span->events)
			if (mark->time > (last ? last->time : draft->start) &&
			    mark->time <= draft->end + MICROSECOND && draft->lane != NO_INDEX &&
			    trace_mark_lane(trace, span, mark) == draft->lane)
				last = mark;
	}
	return last ? last->name : NULL;
}

/*
 * A brief trip to another thread and back, with no call or mark in it, is a lock or the like. Few
 * requests make the same ones, so its time goes to the stage that it interrupted.
 */
static GArray *without_detours(const struct trace *trace, GArray *drafts)
{
	GArray *direct = g_array_new(FALSE, FALSE, sizeof(struct stage_draft));

	for (guint i = 0; i < drafts->len; i++) {
		struct stage_draft draft = g_array_index(drafts, struct stage_draft, i);

		if (i && i + 1 < drafts->len) {
			const struct stage_draft *before =
				&g_array_index(direct, struct stage_draft, direct->len - 1);

			if (!draft.stage.call && !same_thread(before, &draft) &&
			    same_thread(before,
					&g_array_index(drafts, struct stage_draft, i + 1)) &&
			    draft.stage.time < trace_duration(trace) * BRIEF &&
			    !last_mark(trace, &draft)) {
				draft.resource = before->resource;
				draft.lane = before->lane;
				draft.stage.call = before->stage.call;
			}
		}
		add_draft(direct, &draft);
	}
	return direct;
}

/* The path's strongest edge between the starts of two stages: a key says more than a wake-up. */
static void find_arrival(const struct trace *trace, const struct stage_draft *from,
			 struct stage_draft *to)
{
	bool remote = from->resource != to->resource;

	to->stage.arrival = remote ? EDGE_MESSAGE : EDGE_WAKE;
	for (guint i = 0; i < MIN(trace->edges->len, MAX_EDGES_SEARCHED); i++) {
		const struct edge *edge = &g_array_index(trace->edges, struct edge, i);

		if (edge->on_path && edge->kind == (remote ? EDGE_MESSAGE : EDGE_HANDOFF) &&
		    edge->from_time <= to->start + MICROSECOND &&
		    edge->to_time >= to->start - MICROSECOND) {
			to->stage.arrival = edge->kind;
			to->stage.key = edge->label;
		}
	}
}

/* The processes between the request's own and the current one, as on a call stack. */
struct hops {
	uint32_t resources[MAX_HOPS];
	unsigned depth, trips;
};

static unsigned hop_to(struct hops *hops, uint32_t resource)
{
	for (unsigned i = 0; i <= hops->depth; i++)
		if (hops->resources[i] == resource)
			return hops->depth = i;
	hops->trips += !hops->depth;
	hops->depth = MIN(hops->depth + 1, MAX_HOPS - 1);
	hops->resources[hops->depth] = resource;
	return hops->depth;
}

GArray *stages_of(const struct trace *trace)
{
	g_autoptr(GArray) all = draft_steps(trace);
	g_autoptr(GArray) notable = notable_drafts(all);
	g_autoptr(GArray) drafts = without_detours(trace, notable);
	GArray *stages = g_array_new(FALSE, FALSE, sizeof(struct stage));
	struct hops hops = { { trace_span(trace, 0)->resource }, 0, 0 };

	array_each(struct stage_draft, draft, drafts) {
		const struct resource *resource = trace_resource(trace, draft->resource);
		struct stage *stage = &draft->stage;

		stage->host = attr_text(resource->attrs, "host.name") ?: "";
		stage->process = resource->label ?: "";
		stage->thread =
			draft->lane != NO_INDEX ? trace_lane(trace, draft->lane)->name ?: "" : "";
		stage->hop = hop_to(&hops, draft->resource);
		stage->trip = hops.trips;
		stage->activity = activity_largest(draft->spent);
		stage->alone = (!stages->len || !same_thread(draft - 1, draft)) &&
			       (stages->len + 1 == drafts->len || !same_thread(draft + 1, draft));
		if (stage->alone && !stage->call)
			stage->call = last_mark(trace, draft);
		if (stages->len && same_thread(draft - 1, draft)) {
			stage->arrival = draft[-1].stage.arrival;
			stage->key = draft[-1].stage.key;
		} else if (stages->len) {
			find_arrival(trace, draft - 1, draft);
		}
		g_array_append_vals(stages, stage, 1);
	}
	return stages;
}
