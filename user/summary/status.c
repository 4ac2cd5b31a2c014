#include "summary/status.h"

#include "cause/from_path.h"
#include "cause/wording.h"
#include "model/waits.h"

static void report_stuck(const struct model *model, struct overview *overview)
{
	g_autoptr(Path) path = path_new();

	for (GList *link = model->requests.head; link && overview->stuck->len < MAX_STUCK;
	     link = link->next) {
		const struct request *outermost = link->data;
		nanos_t age = model->now - outermost->root.start;
		struct cause cause;

		if (age < STUCK_AFTER)
			break;
		if (outermost->end != NEVER)
			continue;
		path_find(path, model, outermost);
		cause_from_path(&cause, path);

		g_autofree char *sentence = cause_sentence(&cause);
		struct open_request stuck = { overview_text(overview, outermost->root.name), age,
					      overview_text(overview, sentence) };

		g_array_append_val(overview->stuck, stuck);
	}
}

static void report_thread(const struct model *model, const struct interval *now,
			  struct overview *overview)
{
	const struct context *context = now->context;
	g_autofree char *on = now->activity == ACTIVITY_STOPPED ? NULL : wait_text(now->wait);
	struct blocked_thread thread = {
		.pid = now->timeline->process->pid,
		.tid = now->timeline->tid,
		.name = overview_text(overview, now->timeline->name),
		.on = overview_text(overview, on ?: activity_name(now->activity)),
		.function = overview_text(overview, segment_place(now).function),
		.request = overview_text(overview,
					 context->carrying ? context->request->root.name : NULL),
		.duration = model->now - now->wait->start,
	};

	g_array_append_val(overview->blocked, thread);
}

static void report_blocked(const struct model *model, struct overview *overview, bool carrying)
{
	for (uint32_t i = 0; i < model->timelines->len && overview->blocked->len < MAX_BLOCKED;
	     i++) {
		const struct timeline *timeline = model->timelines->pdata[i];
		struct interval_reader reader = intervals_open(model, timeline, model->now,
							       model->now + 1, 0, DETAIL_STATES);
		struct interval now;

		if (timeline->standing == THREAD_TRACED && intervals_previous(&reader, &now) &&
		    now.state == INTERVAL_BLOCKED && now.context->carrying == carrying &&
		    (!timeline->ran_at || model->now - now.wait->start >= STUCK_AFTER))
			report_thread(model, &now, overview);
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
