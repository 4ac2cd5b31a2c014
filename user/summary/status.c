#include "summary/status.h"

#include "cause/cause.h"
#include "model/waits.h"

static void report_stuck(const struct model *model, struct overview *overview)
{
	g_autoptr(Path) path = path_new();

	for (GList *link = model->requests.head; link && overview->stuck->len < MAX_STUCK;
	     link = link->next) {
		const struct request *outermost = link->data;
		nanos_t age = model->now - outermost->root.start;
		struct verdict verdict;

		if (age < STUCK_AFTER)
			break;
		if (outermost->end != NEVER)
			continue;
		path_find(path, model, outermost);
		verdict_reach(&verdict, path);

		g_autofree char *sentence = verdict_sentence(&verdict, path);
		struct open_request stuck = { overview_text(overview, outermost->root.name), age,
					      overview_text(overview, sentence) };

		g_array_append_val(overview->stuck, stuck);
	}
}

static void report_thread(const struct model *model, const struct timeline *timeline,
			  struct overview *overview)
{
	const struct wait *wait = &timeline->open_wait;
	const struct context *context = timeline_context_at(timeline, model->now);
	struct segment now = { .timeline = timeline,
			       .context = context,
			       .stack = timeline_wait_stack(timeline, wait, SAMPLE_WAIT) };
	g_autofree char *on =
		wait->blocked == ACTIVITY_STOPPED ? g_strdup("stopped") : wait_text(wait);
	struct blocked_thread thread = {
		.pid = timeline->process->pid,
		.tid = timeline->tid,
		.name = overview_text(overview, timeline->name),
		.on = overview_text(overview, on ?: activity_name(wait->blocked)),
		.function = overview_text(overview, segment_place(&now).function),
		.request = overview_text(overview,
					 context->carrying ? context->request->root.name : NULL),
		.duration = model->now - wait->start,
	};

	g_array_append_val(overview->blocked, thread);
}

static void report_blocked(const struct model *model, struct overview *overview, bool carrying)
{
	for (uint32_t i = 0; i < model->timelines->len && overview->blocked->len < MAX_BLOCKED;
	     i++) {
		const struct timeline *timeline = model->timelines->pdata[i];
		const struct wait *wait = &timeline->open_wait;

		if (timeline->standing == THREAD_TRACED && wait->marks && wait->woken == NEVER &&
		    (!timeline->ran_at || model->now - wait->start >= STUCK_AFTER) &&
		    timeline_context_at(timeline, model->now)->carrying == carrying)
			report_thread(model, timeline, overview);
	}
}

void status_report(const struct model *model, struct overview *overview)
{
	g_autoptr(GString) description = g_string_new(NULL);

	for (uint32_t i = 0; i < model->sources->len; i++) {
		const struct source *source = model->sources->pdata[i];

		if (source->description)
			g_string_append_printf(description, "%s%s", description->len ? "; " : "",
					       source->description);
		overview->counters.events_lost += source->tick.events_lost;
		overview->counters.bad_reads += source->tick.bad_reads;
		overview->counters.stacks_lost += source->tick.stacks_lost;
		overview->probe_cost += source->tick.probe_cost;
	}
	overview->description = overview_text(overview, description->str);
	overview->elapsed = model->now - model->started;
	overview->coverage = model_coverage(model);
	overview->counters.events = model->events;
	overview->counters.requests_dropped = model->requests_dropped;
	report_stuck(model, overview);
	report_blocked(model, overview, true);
	report_blocked(model, overview, false);
}
