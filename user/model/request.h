/*
 * A call is one hit of a probe: a function's entry to its exit, or a point. A request is a root
 * call together with the calls, on any thread, that work for it. Requests nest, and the outermost
 * becomes one trace.
 *
 * Both are counted references, since timelines mention them after their trace is gone. Only the
 * model's thread may touch them.
 */
#pragma once

#include "model/timeline.h"

#define UNLISTED UINT32_MAX

enum call_kind {
	CALL_TIMED,
	CALL_MARK,
	CALL_CARRY,  /* no probe: a thread carries a request outside any call */
	CALL_ORIGIN, /* no probe: the moment that a request went to a socket or a new thread */
};

enum call_ending {
	ENDING_NONE,   /* still open */
	ENDING_PARKED, /* its frame is off the stack; unless it is a fiber's, `end` will stand */
	ENDING_RETURN,
	ENDING_TAIL_CALL,
	ENDING_UNWOUND,
	ENDING_THREAD_EXIT,
	ENDING_UNSEEN, /* its probe was removed */
};

/* Where a request was before a call took it up. */
struct handoff {
	struct call *from; /* NULL if the call did not join by a key */
	nanos_t time;
	const char *key;
	bool message;
};

/* Keys of a pause in a reply that was ready: the request's `peer` had yet to read, or to answer. */
extern const char handoff_socket_full[], handoff_nagle[];

static inline bool handoff_holds_reply(const struct handoff *handoff)
{
	return handoff->key == handoff_socket_full || handoff->key == handoff_nagle;
}

/* What is known of the other end of the message that a call queued, sent or took. */
struct message {
	const char *peer;            /* as its profile names it; or NULL */
	struct known_object *socket; /* or NULL */
	uint64_t outgoing, incoming; /* as in struct message_event; 0 if no socket is known */
	nanos_t written_at;          /* 0 until its socket has taken bytes */
	uint32_t position;           /* after those bytes, if `is_positioned` */
	bool is_positioned;
	struct call *earlier_unwritten; /* endpoints.c */
};

struct call {
	uint32_t references;
	uint32_t index;     /* among its trace's calls, or UNLISTED */
	nanos_t start, end; /* NEVER while it is open */
	uint64_t frame;
	const char *name;
	struct known_probe *probe; /* or NULL */
	struct timeline *timeline;
	struct call *caller;     /* the enclosing call on its thread, whoever's that is */
	struct request *request; /* or NULL */
	struct handoff handoff;
	const struct probe_field *handed_on; /* its last `to` or `send`, or NULL */
	struct message *message;             /* or NULL */
	struct value *attributes;
	uint32_t attribute_bytes;
	uint16_t depth;
	uint16_t lines; /* of its probe: those whose conditions held at its entry */
	uint8_t n_attributes;
	uint8_t kind, ending;
	bool is_root;
	bool in_tail_call;
	bool value_taken; /* a value that it handed on has since been cleared or given to another */
	bool keeps_open;  /* its trace waits for it to return */
};

/* What an inspection found that a request was waiting for. Its names are interned, or NULL. */
struct blocker {
	nanos_t at;
	uint64_t session; /* or 0 */
	bool in_transaction;
	char *state, *awaited;
};

/* What a request that was read from a socket has asked of a server. */
struct question {
	nanos_t asked, answered;   /* 0 if there is none; NEVER until it is */
	struct known_object *peer; /* or NULL */
	bool woke_asker; /* the answer was the first thing that its thread read after a wait */
};

struct request {
	struct call root;
	struct request *parent;    /* the request that it nests in, or NULL */
	struct request *outermost; /* the outermost, which stands for the whole trace */
	uint32_t nesting;
	uint8_t line; /* of its probe */
	bool awaits_end;
	bool carried; /* its root's thread carries it until the end, even outside any call */
	bool unfinished;
	bool was_let_go;   /* its daemon is done with it, so that nothing shows it to be waiting */
	nanos_t opened;    /* when its root was hit, which may be later than its start */
	nanos_t end;       /* NEVER until it has ended */
	struct call *last; /* the hit that ended it; NULL if its root's return did */
	struct timeline *ended_on; /* NULL if it never ended */
	struct known_object *peer; /* its client's socket, if its reply is followed there */
	uint64_t connection;       /* the one whose bytes began it, or 0 */
	nanos_t unread;            /* how long they lay in the socket */
	bool has_id, has_parent;
	uint64_t id, parent_id; /* the hashes of id= and parent= */

	/* The outermost request alone has these. */
	struct blocker *blocker;    /* or NULL */
	struct question *questions; /* NULL, or two: the latest, and the longest before it */
	char *statement;            /* if its root did not have it; or NULL */
	uint64_t serial;
	uint64_t trace_id[2];
	uint64_t outside_parent; /* from traceparent=, or 0 */
	nanos_t wall_offset;
	struct call **calls;       /* every call and nested root, in start order */
	struct call *few_calls[2]; /* where they are until there are more */
	uint32_t n_calls, room_for_calls;
	struct key_entry *keys;
	uint32_t pending; /* roots that have not ended, and calls that have not returned */
	uint32_t calls_dropped;
	uint32_t holds;
	const struct call *last_stage; /* these two are lost.c's; NULL for the root */
	struct known_probe *stage_before;
	uint8_t kind; /* enum request_kind */
	bool is_stall;
	bool reply_is_blocked; /* its `end` is when its client's socket was last found full */
	bool is_superseded;    /* others will tell of its time, so it is not to be shown */
	bool predates_attach;  /* it began earlier than its start, by an unknown time */
	bool thread_is_guess;  /* nothing but its being held up ties its thread to it */
	bool until_written;    /* it ends with its reply's last write, after its `end` */
	bool is_put_off;       /* a mark gave a word for its wait, and no span has followed */
	bool is_batch;         /* its root was hit again while it was open */
	bool closed;
	bool incomplete;
	GList link; /* among the traces that history is kept for */
};

/* It starts `now`, inside the thread's innermost open call. */
struct call *call_new(struct timeline *timeline, enum call_kind kind, nanos_t now);
/* The same for a root, which nests in `parent` unless that is NULL. */
struct request *request_new(struct timeline *timeline, enum call_kind kind, nanos_t now,
			    struct request *parent);
/* Notes where its request was before it, if that is known. `handoff` may be NULL. */
void call_set_handoff(struct call *call, const struct handoff *handoff);
/* Keeps the values that are attributes. */
void call_add_attributes(struct call *call, const struct call_event *event);
void call_free(struct call *call);

static inline struct call *call_ref(struct call *call)
{
	if (call)
		call->references++;
	return call;
}

static inline void call_unref(struct call *call)
{
	if (call && !--call->references)
		call_free(call);
}

static inline struct request *request_ref(struct request *request)
{
	return (struct request *)call_ref((struct call *)request);
}

static inline void request_unref(struct request *request)
{
	call_unref((struct call *)request);
}

static inline void context_ref(const struct context *context)
{
	call_ref(context->call);
	request_ref(context->request);
}

static inline void context_unref(const struct context *context)
{
	call_unref(context->call);
	request_unref(context->request);
}

static inline bool call_is_of(const struct call *call, const struct request *outermost)
{
	return call->request && call->request->outermost == outermost;
}

static inline bool context_is_of(const struct context *context, const struct request *outermost)
{
	return context->carrying && context->request->outermost == outermost;
}

static inline bool request_is_carried_by(const struct request *request,
					 const struct timeline *timeline)
{
	return request && request->carried && request->root.timeline == timeline;
}

/* The field that a hit's value is for; NULL if the conditions of its line did not hold. */
static inline const struct probe_field *call_field(const struct call *call,
						   const struct value *value)
{
	const struct probe *probe = &call->probe->probe;

	return value->field < probe->n_fields && call->lines & 1 << probe->fields[value->field].line
		       ? &probe->fields[value->field]
		       : NULL;
}

static inline struct source *request_source(const struct request *request)
{
	return request->root.timeline->process->source;
}

/* Whether a probe that leads to its end has been out since it began. */
static inline bool request_may_miss_its_end(const struct request *request)
{
	return request->awaits_end && request->root.probe &&
	       request_source(request)->endless_until > request->opened;
}

static inline nanos_t request_duration(const struct request *request)
{
	return request->end - request->root.start;
}
