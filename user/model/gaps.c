#include "model/gaps.h"

#include "model/carrying.h"
#include "model/frames.h"
#include "model/lifecycle.h"
#include "model/progress.h"
#include "model/stalls.h"

/* Without such a probe, a request's end is missed, or is not known to be its own. */
static bool leads_to_ends(const struct known_probe *probe)
{
	return probe->end_lines | probe->to_lines | probe->from_lines | probe->send_lines |
	       probe->recv_lines;
}

static bool awaits_an_end(const struct request *outermost)
{
	for (uint32_t i = 0; i <= outermost->n_calls; i++) {
		const struct call *call = i ? outermost->calls[i - 1] : &outermost->root;

		if (call->is_root && call->request->awaits_end && call->request->end == NEVER)
			return true;
	}
	return false;
}

/* What had stalled already is kept, as unfinished, unless its thread's stall will show it. */
static void cut_off(struct model *model, struct request *outermost)
{
	struct timeline *timeline = outermost->root.timeline;
	const struct request *carried = carrying_request(timeline);
	bool shown =
		carried && carried->outermost == outermost && progress_take_over(model, timeline);

	outermost->incomplete = true;
	if (outermost->end != NEVER || (!shown && model->now - outermost->root.start >= GAP_STALL &&
					lifecycle_is_overdue(model, outermost)))
		lifecycle_close(model, outermost);
	else
		lifecycle_abandon(model, outermost);
}

/* The requests that depend on the probe; NULL is all probes. */
static void cut_off_requests(struct model *model, const struct source *source,
			     const struct known_probe *probe)
{
	for (GList *link = model->requests.head, *next; link; link = next) {
		struct request *outermost = link->data;

		next = link->next;
		if (outermost->closed || outermost->is_stall || request_source(outermost) != source)
			continue;
		if (probe && outermost->root.probe == probe && !outermost->awaits_end) {
			model->left_out.dropped += outermost->end == NEVER;
			cut_off(model, outermost);
		} else if (!probe || (leads_to_ends(probe) && awaits_an_end(outermost))) {
			cut_off(model, outermost);
		}
	}
}

static void cut_off_calls(struct model *model, const struct source *source,
			  const struct known_probe *probe)
{
	frames_end_parked(model, source, probe, ENDING_UNSEEN);
	for (uint32_t i = 0; i < model->timelines->len; i++) {
		struct timeline *timeline = model->timelines->pdata[i];

		if (timeline->process->source == source && (timeline->innermost || timeline->carry))
			frames_end(model, timeline, probe, ENDING_UNSEEN, model->now);
	}
}

static void set_gap(nanos_t *until, bool is_on, nanos_t now)
{
	*until = is_on ? NEVER : MIN(*until, now);
}

static void update_gaps(struct source *source, nanos_t now)
{
	bool paused = source->paused_since != NEVER, ends = false, roots = false;

	for (uint32_t i = 0; i < source->probes_out->len; i++) {
		const struct known_probe *probe = source->probes_out->pdata[i];

		ends |= leads_to_ends(probe);
		roots |= probe->serving_lines;
	}
	set_gap(&source->partial_until, paused || source->probes_out->len, now);
	set_gap(&source->blind_until, paused || ends || roots, now);
	set_gap(&source->endless_until, paused || ends, now);
}

/* The probe of a file that was rewritten comes back under a new id, with its old name. */
static void put_back(struct model *model, struct source *source, struct known_probe *probe)
{
	bool was_out = probe->is_out;

	probe->is_out = false;
	for (uint32_t i = source->probes_out->len; i--;) {
		const struct known_probe *out = source->probes_out->pdata[i];

		if (was_out ? out != probe : out->probe.name != probe->probe.name)
			continue;
		g_ptr_array_remove_index_fast(source->probes_out, i);
		if (leads_to_ends(out))
			cut_off_requests(model, source, out);
	}
}

void gaps_change_probe(struct model *model, struct source *source,
		       const struct probe_state_event *event)
{
	struct known_probe *probe = source_lookup(source->probes, event->probe);

	if (event->probe != ALL_PROBES && !probe)
		return;
	if (probe && event->active) {
		put_back(model, source, probe);
	} else if (probe && !probe->is_out) {
		probe->is_out = true;
		g_ptr_array_add(source->probes_out, probe);
	} else if (!probe) {
		source->paused_time = source_paused_time(source, model->now);
		source->paused_since = event->active ? NEVER : model->now;
	}
	if (!event->active) {
		cut_off_requests(model, source, probe);
		cut_off_calls(model, source, probe);
	}
	update_gaps(source, model->now);
}
