/*
 * Finds out whether a connection carries several requests at once, as with HTTP/2 or pipelining.
 * Its reads and writes then don't pair. We see no bytes, so this goes by their order and sizes. An
 * exchange is a series of reads and the writes that follow them. All zero is a new connection.
 */
#pragma once

#include "event/event.h"

struct multiplexing {
	nanos_t written_after;  /* the last write's last byte left no earlier than this */
	uint32_t reads, writes; /* messages, in this exchange */
	uint32_t unanswered;    /* earlier exchanges that had more of them read than written */
	uint32_t signs;
	nanos_t arrived;  /* the bytes of the last read */
	bool was_drained; /* by that read */
	bool is_replying, has_bulk;
	bool is_found;
};

/* Returns true once, when there are enough signs. */
bool multiplexing_add_read(struct multiplexing *state, const struct message_event *message);
void multiplexing_add_write(struct multiplexing *state, const struct message_event *message,
			    nanos_t began_after);
