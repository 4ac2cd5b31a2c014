/* A request's own messages: its hits with a `send`, and what is known of their answers. */
#pragma once

#include "model/state.h"

/* The request's last message from that process, up to `when`; or NULL. */
const struct call *messages_last_sent(const struct request *outermost,
				      const struct process *process, nanos_t when);

/* Whether some `recv` took it, so that its peer is traced. */
bool messages_is_received(const struct call *send);

/* Whom the call's message is for, by the profile's name or else its address; interned, or NULL. */
const char *messages_peer(const struct call *call);

/*
 * The oldest message of this request, or of a root in it that has ended, which is queued or sent
 * and has been neither taken by a `recv` nor answered; or NULL.
 */
const struct call *messages_unanswered(const struct request *request);

/*
 * A hit that takes a message, but found no `send` for it, is a reply from a peer that we don't
 * trace. Returns the request's last message from this process to that peer; or NULL.
 */
const struct call *messages_question_of(const struct call *reply);
/*
 * The request's own reply, if no key leads on from that, and its thread then woke the one that took
 * the request up in `joined`. The hand-off had been waiting for that reply. Else NULL.
 */
const struct call *messages_reply_that_woke(const struct call *joined);
/* The `outgoing` of the connection that the call's message took, or is queued for; or 0. */
uint64_t messages_connection(const struct call *call);
/* The only traced process that has this name; or NULL. */
const struct process *messages_peer_named(const struct model *model, const char *name);
