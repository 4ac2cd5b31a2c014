/* How the model's files call each other. */
#pragma once

#include "model/model.h"

/* lifecycle.c: a trace's life, from its first root to its release. */

struct request *lifecycle_open_root(struct model *model, struct timeline *timeline,
				    enum call_kind kind, nanos_t now, struct request *parent);
/* Makes the call one of the request's. */
void lifecycle_adopt(struct model *model, struct request *request, struct call *call);
/* `last` is the hit that ended it, or NULL. */
void lifecycle_end_root(struct model *model, struct request *request, struct timeline *timeline,
			struct call *last, nanos_t now);
/* The call has its final `end` and `ending`; `timeline` is where that happened. */
void lifecycle_call_over(struct model *model, struct call *call, struct timeline *timeline);
/* Closes it without counting or delivering it. */
void lifecycle_abandon(struct model *model, struct request *outermost);
void lifecycle_process_exited(struct model *model, const struct process *process);
/* No open request that began in the source will be seen to end. NULL is every source. */
void lifecycle_cut_off(struct model *model, const struct source *source);
void lifecycle_expire(struct model *model);
void lifecycle_deliver(struct model *model, nanos_t until);

/* frames.c: pairs entries with exits by frame address. */

void frames_enter(struct model *model, struct timeline *timeline, const struct event *event);
void frames_exit(struct model *model, struct timeline *timeline, const struct event *event);
void frames_unwind(struct model *model, struct timeline *timeline, const struct event *event);
/* The thread's stack pointer was `pointer` at `now`. */
void frames_seen_at(struct model *model, struct timeline *timeline, uint64_t pointer, nanos_t now);
/* Ends the thread's open calls of one probe, or of all if that is NULL. */
void frames_end(struct model *model, struct timeline *timeline, const struct known_probe *probe,
		enum call_ending ending, nanos_t now);
void frames_expire(struct model *model);
/* No parked call of the source will be seen to return. NULL is every source. */
void frames_give_up(struct model *model, const struct source *source);

/* owners.c: whose call is it. */

/* The new call, which belongs to whichever request the rules give. */
struct call *owner_hit(struct model *model, struct timeline *timeline, struct known_probe *probe,
		       const struct event *event);
struct request *owner_of_thread(const struct timeline *timeline);
void owner_update_context(struct timeline *timeline, nanos_t now);
/* From `now` the thread carries the request, or none, even outside any call. */
void owner_carry(struct model *model, struct timeline *timeline, struct request *request,
		 const struct handoff *handoff, nanos_t now);
/* The thread's request as it leaves for a socket or a new thread; NULL if it has none. */
struct call *owner_origin(struct timeline *timeline, nanos_t now);

/* keys.c: which request was handed on under which value. */

struct key_match {
	struct request *request; /* NULL if nothing was found */
	struct handoff handoff;
};

/* Over those lines' fields of one kind; FIELD_TO looks its values up as FIELD_FROM does. */
struct key_match keys_find(struct model *model, const struct timeline *timeline,
			   const struct known_probe *probe, const struct event *event,
			   enum field_kind kind, uint16_t lines);
/* Applies the hit's `to` and `send` fields, and notes that it joined its `from` values. */
void keys_record(struct model *model, struct call *call, const struct event *event);
void keys_forget(struct model *model, struct request *outermost);

/* sockets.c: passes requests to the readers of their bytes, or makes one of each exchange. */

void sockets_send(struct model *model, struct timeline *timeline, const struct event *event);
void sockets_receive(struct model *model, struct timeline *timeline, const struct event *event);
void sockets_sweep(struct model *model);
void sockets_clear(struct model *model);

/* stalls.c: makes requests of a thread's stalls, up to `until`. */

#define STALL_HISTORY (60 * SECOND)
void stalls_find(struct model *model, struct timeline *timeline, nanos_t until);

/* threads.c: threads and processes coming and going, and how much history they keep. */

static inline struct timeline *threads_find(const struct source *source, uint32_t tid)
{
	struct timeline *timeline = table_get(&source->threads, tid);

	return timeline && timeline->exited == NEVER ? timeline : NULL;
}

void threads_define_process(struct model *model, struct source *source, const struct event *event);
void threads_define(struct model *model, struct source *source, const struct event *event);
void threads_exit(struct model *model, struct timeline *timeline, nanos_t now);
void threads_prune(struct model *model, nanos_t horizon);
