/* Records to events, checked against all that came before them. */
#pragma once

#include "record/cursor.h"

struct probe_shape {
	uint64_t text_fields, number_fields; /* a bit for each field that may have such a value */
	uint8_t n_lines;
	bool defined;
};

/* Starts as all zeroes. */
struct record_decoder {
	struct event event;
	/* Private. */
	nanos_t time; /* the caller may change the event's */
	bool started;
	struct value values[MAX_PROBE_FIELDS];
	struct probe_line lines[MAX_PROBE_LINES];
	struct probe_field fields[MAX_PROBE_FIELDS];
	struct frame frames[MAX_STACK_FRAMES];
	struct disk_user users[MAX_DISK_USERS];
	bool objects[MAX_OBJECTS], stacks[MAX_STACKS]; /* which are defined */
	struct probe_shape probes[MAX_PROBES];
};

enum record_decoded {
	DECODED_EVENT, /* in `event`, which points into the cursor's bytes and the decoder */
	DECODED_UNKNOWN,
	DECODED_END_MARK,
	DECODED_PART, /* the bytes end inside the record */
	DECODED_INVALID,
};

/* Takes the next record from `block`. */
enum record_decoded record_decode(struct record_decoder *decoder, struct record_cursor *block);
