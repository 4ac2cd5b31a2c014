#include "model/multiplexing.h"

/* Any one sign has an innocent reading, such as a handshake. */
#define ENOUGH_SIGNS 3
/* More than a packet's worth may be one piece of a long message. */
#define SMALL_BYTES 1200

static void end_exchange(struct multiplexing *state, const struct message_event *next)
{
	/* The client did not wait for the reply. */
	state->signs += next->arrived && next->arrived < state->written_after;
	if (state->has_bulk)
		return;
	/* A head and a body make two messages each way. More are several requests and replies. */
	state->signs += MAX(MIN(state->reads, state->writes), 2) - 2;
	if (state->reads > state->writes) {
		state->unanswered++;
	} else if (state->writes > state->reads && state->unanswered) {
		/* A reply that was overtaken has come, in a later request's exchange. */
		state->unanswered--;
		state->signs++;
	}
}

bool multiplexing_add_read(struct multiplexing *state, const struct message_event *message)
{
	if (state->is_found)
		return false;
	if (state->is_replying) {
		end_exchange(state, message);
		state->reads = state->writes = 0;
		state->is_replying = state->has_bulk = false;
	}
	/* A server may take one message in several reads, but its bytes arrived together. */
	state->reads += !state->reads || state->was_drained || message->arrived != state->arrived;
	state->was_drained = message->flags & MESSAGE_DRAINED;
	state->arrived = message->arrived;
	state->has_bulk |= message->length > SMALL_BYTES;
	state->is_found = state->signs >= ENOUGH_SIGNS;
	return state->is_found;
}

void multiplexing_add_write(struct multiplexing *state, const struct message_event *message,
			    nanos_t began_after)
{
	state->is_replying = true;
	state->writes++;
	state->has_bulk |= message->length > SMALL_BYTES;
	state->written_after = began_after;
}
