/* A request's own messages: its hits with a `send`, and what is known of their answers. */
#pragma once

#include "model/request.h"

/* The request's last message from that process, up to `when`; or NULL. */
const struct call *messages_last_sent(const struct request *outermost,
				      const struct process *process, nanos_t when);

/* Whether some `recv` took it, so that its peer is traced. */
bool messages_is_received(const struct call *send);

/*
 * A hit that takes a message, but found no `send` for it, is a reply from a peer that we don't
 * trace. Returns the request's last message from this process to such a peer; or NULL.
 */
const struct call *messages_question_of(const struct call *reply);
