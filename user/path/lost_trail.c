#include "path/lost_trail.h"

#include "model/hold_ups.h"
#include "path/messages.h"

/* Returns the thread whose stops count: the peer's, if the message was only waiting to go there. */
static const struct timeline *blame_connection(const struct path *path, const struct model *model,
					       struct interval *rest, const struct timeline *holder)
{
	const struct handoff *handoff = &path_hop(path, rest->hop)->handoff;

	if (!handoff->from)
		return holder;

	bool is_reply = handoff_holds_reply(handoff);
	struct connection_clues clues = { messages_connection(handoff->from),
					  .socket = is_reply ? path->outermost->peer : NULL };

	rest->reason = hold_ups_reason(handoff->from->timeline->process->source, &clues,
				       rest->start, rest->end);
	if (!rest->reason)
		return holder;
	rest->activity = ACTIVITY_NETWORK;
	rest->other = NULL;
	rest->awaited = rest->awaited ?: messages_peer(handoff->from);

	const struct process *peer = messages_peer_named(model, rest->awaited);

	return peer ? peer->threads.head->data : holder;
}

void lost_trail_explain(struct path *path, const struct model *model, struct interval rest,
			const struct timeline *holder)
{
	nanos_t from = rest.start;

	holder = blame_connection(path, model, &rest, holder);
	rest.state = INTERVAL_UNSEEN;
	rest.timeline = path_hop(path, rest.hop)->timeline;
	rest.context = &timeline_no_context;

	struct interval_reader reader =
		intervals_open(model, holder, from, rest.end, 0, DETAIL_STATES);

	for (struct interval stop; intervals_previous(&reader, &stop);) {
		if (stop.activity != ACTIVITY_STOPPED || stop.reason == REASON_FROZEN_FILESYSTEM)
			continue;
		rest.start = stop.end;
		path_add_segment(path, &rest);
		stop.hop = rest.hop;
		stop.context = &timeline_no_context;
		path_add_segment(path, &stop);
		rest.end = stop.start;
	}
	rest.start = from;
	path_add_segment(path, &rest);
}
