/* A stream with every kind of event, and events as text that a test can compare. */
#pragma once

#include "event/event.h"

/* Delivers the same events each time: a start, definitions, then their uses. */
void sample_stream(event_fn *deliver, void *context);
/* The part of it that version 1 of the format can hold. */
void sample_stream_v1(event_fn *deliver, void *context);

/* An event_fn that appends one line with every field to the GString that is its context. */
void describe_event(const struct event *event, void *text);
