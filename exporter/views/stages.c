#include "exporter/views/stages.h"

#include "exporter/views/wording.h"

/* Time outside any call is a stage only if it is this much of the request. */
#define LEAST_UNNAMED 0.02
#define MAX_HOPS 32
#define MAX_EDGES_SEARCHED 4096

struct draft {
	struct stage stage;
	uint32_t resource, lane;
	nanos_t start, spent[N_ACTIVITIES];
};

/* The draft of this visit to a thread that is in the same call, or else a new one. */
static struct draft *draft_for(GArray *drafts, const struct draft *wanted)
{
	for (guint i = drafts->len; i > 0 && drafts->len - i < MAX_STAGES; i--) {
		struct draft *draft = &g_array_index(drafts, struct draft, i - 1);

		if (draft->resource != wanted->resource || draft->lane != wanted->lane)
			break;
		if (!g_strcmp0(draft->stage.call, wanted->stage.call))
			return draft;
	}
	g_array_append_vals(drafts, wanted, 1);
	return &g_array_index(drafts, struct draft, drafts->len - 1);
}

static void add_draft(GArray *drafts, const struct draft *addition)
{
	struct draft *draft = draft_for(drafts, &(struct draft){ .stage.call = addition->stage.call,
								 .resource = addition->resource,
								 .lane = addition->lane,
								 .start = addition->start });

	draft->stage.time += addition->stage.time;
	for (enum activity activity = 0; activity < N_ACTIVITIES; activity++)
		draft->spent[activity] += addition->spent[activity];
}

static GArray *draft_steps(const struct trace *trace)
{
	GArray *drafts = g_array_new(FALSE, FALSE, sizeof(struct draft));

	array_each(const struct step, step, trace->steps) {
		const struct span *span = trace_span(trace, step->span);
		const struct span *call = step_call(trace, step);
		uint32_t lane = step->lane != NO_INDEX ? step->lane : span->lane;
		struct draft draft = {
			.stage = { .call = call ? call->name : NULL,
				   .time = step->end - step->start },
			.resource = lane != NO_INDEX ? trace_lane(trace, lane)->resource
						     : span->resource,
			.lane = lane,
			.start = step->start,
		};

		draft.spent[step->activity] = draft.stage.time;
		add_draft(drafts, &draft);
	}
	return drafts;
}

static int longest_first(const void *a, const void *b)
{
	nanos_t x = ((const struct draft *)a)->stage.time,
		y = ((const struct draft *)b)->stage.time;

	return (x < y) - (x > y);
}

/* Leaves out the short ones, and joins the visits that only those had parted. */
static GArray *notable_drafts(GArray *drafts, nanos_t duration)
{
	GArray *notable = g_array_new(FALSE, FALSE, sizeof(struct draft));
	nanos_t least = 0;

	if (drafts->len > MAX_STAGES) {
		g_autoptr(GArray) sorted = g_array_copy(drafts);

		g_array_sort(sorted, longest_first);
		least = g_array_index(sorted, struct draft, MAX_STAGES - 1).stage.time;
	}
	array_each(const struct draft, draft, drafts)
		if (notable->len < MAX_STAGES && draft->stage.time >= least &&
		    (draft->stage.call || draft->stage.time >= duration * LEAST_UNNAMED))
			add_draft(notable, draft);
	return notable;
}

/* The path's strongest edge between the starts of two stages: a key says more than a wake-up. */
static void find_arrival(const struct trace *trace, const struct draft *from, struct draft *to)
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
	unsigned depth;
};

static unsigned hop_to(struct hops *hops, uint32_t resource)
{
	for (unsigned i = 0; i <= hops->depth; i++)
		if (hops->resources[i] == resource)
			return hops->depth = i;
	hops->depth = MIN(hops->depth + 1, MAX_HOPS - 1);
	hops->resources[hops->depth] = resource;
	return hops->depth;
}

GArray *stages_of(const struct trace *trace)
{
	g_autoptr(GArray) all = draft_steps(trace);
	g_autoptr(GArray) drafts = notable_drafts(all, trace_duration(trace));
	GArray *stages = g_array_new(FALSE, FALSE, sizeof(struct stage));
	struct hops hops = { { trace_span(trace, 0)->resource }, 0 };

	array_each(struct draft, draft, drafts) {
		const struct resource *resource = trace_resource(trace, draft->resource);
		struct stage *stage = &draft->stage;

		stage->host = attr_text(resource->attrs, "host.name") ?: "";
		stage->process = resource->label ?: "";
		stage->thread =
			draft->lane != NO_INDEX ? trace_lane(trace, draft->lane)->name ?: "" : "";
		stage->hop = hop_to(&hops, draft->resource);
		stage->activity = largest_activity(draft->spent);
		if (stages->len)
			find_arrival(trace, draft - 1, draft);
		g_array_append_vals(stages, stage, 1);
	}
	return stages;
}
