#include "summary/status.h"

#include "cause/from_path.h"
#include "cause/wording.h"
#include "model/idle.h"
#include "model/lifecycle.h"
#include "model/lost.h"
#include "model/waits.h"
#include "summary/troubles.h"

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
		if (!request_is_stuck(outermost))
			continue;
		path_find(path, model, outermost);
		cause_from_path(&cause, path);

		g_autofree char *sentence = cause_sentence(&cause);
		struct open_request stuck = { overview_text(overview, outermost->root.name), age,
					      overview_text(overview, sentence) };

		g_array_append_val(overview->stuck, stuck);
	}
}

static bool may_be_idle(const struct interval *now)
{
	return !now->context->carrying && idle_is_possible(now->wait) &&
	       !idle_stack_shows_lock(now->stack);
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
		.may_be_idle = may_be_idle(now),
	};

	g_array_append_val(overview->blocked, thread);
}

/* Which threads are listed first, should there be too many. */
enum interest {
	INTEREST_CARRIES,
	INTEREST_HELD_UP,
	INTEREST_IDLE,
	N_INTERESTS,
};

static enum interest interest_of(const struct interval *now)
{
	return now->context->carrying ? INTEREST_CARRIES
	       : may_be_idle(now)     ? INTEREST_IDLE
				      : INTEREST_HELD_UP;
}

static void report_blocked(const struct model *model, struct overview *overview,
			   enum interest interest)
{
	for (uint32_t i = 0; i < model->timelines->len && overview->blocked->len < MAX_BLOCKED;
	     i++) {
		const struct timeline *timeline = model->timelines->pdata[i];
		struct interval_reader reader = intervals_open(model, timeline, model->now,
							       model->now + 1, 0, DETAIL_STATES);
		struct interval now;

		if (timeline->tracking == THREAD_TRACED && intervals_previous(&reader, &now) &&
		    now.state == INTERVAL_BLOCKED && interest_of(&now) == interest &&
		    (!timeline->ran_at || model->now - now.wait->start >= STUCK_AFTER))
			report_thread(model, &now, overview);
	}
}

/* A request that seems lost is still open, in case its end comes after all. */
static void report_left_out(const struct model *model, struct overview *overview)
{
	struct counters *counters = &overview->counters;
	const char *lost = model->left_out.first_lost;

	counters->requests_dropped = model->left_out.dropped;
	counters->requests_lost = model->left_out.lost;
	counters->long_polls = model->left_out.long_polls;
	counters->background_requests = model->left_out.background;
	counters->multiplexed_connections = model->multiplexed;
	counters->outages_dropped = model->outages_dropped;
	for (GList *link = model->requests.head; link; link = link->next) {
		const struct request *outermost = link->data;

		if (!lifecycle_is_overdue(model, outermost))
			break;
		if (!outermost->closed && outermost->kind == REQUEST_CLIENT &&
		    request_seems_lost(outermost)) {
			counters->requests_lost++;
			lost = lost ?: outermost->root.name;
		}
	}
	overview->lost_request = overview_text(overview, lost);
}

void status_report(const struct model *model, struct overview *overview)
{
	g_autoptr(GString) description = g_string_new(NULL);

	for (uint32_t i = 0; i < model->sources->len; i++) {
		const struct source *source = model->sources->pdata[i];

		if (source->description)
			g_string_append_printf(description, "%s%s", description->len ? "; " : "",
					       source->description);
		if (!i) {
			overview->host = overview_text(overview, source->host_name);
			overview->head_start = source->head_start;
			overview->now = model->now + source->wall_offset;
		}
		overview->counters.events_lost += source->tick.events_lost;
		overview->counters.bad_reads += source->tick.bad_reads;
		overview->counters.stacks_lost += source->tick.stacks_lost;
		overview->probe_cost += source->tick.probe_cost;
		if (source->tick.other_cost)
			overview->cost += source->tick.probe_cost + source->tick.other_cost;
	}
	overview->description = overview_text(overview, description->str);
	overview->elapsed = model->now - model->started;
	overview->coverage = model_coverage(model);
	overview->counters.events = model->events;
	report_left_out(model, overview);
	troubles_report(model, overview);
	report_stuck(model, overview);
	for (enum interest interest = 0; interest < N_INTERESTS; interest++)
		report_blocked(model, overview, interest);
}
