/* Events to records. Each writes at most MAX_RECORD_BYTES at `out`, and returns the end. */
#pragma once

#include "record/format.h"

/* `previous` is the time of the record before, or 0. */
uint8_t *record_encode(uint8_t *out, const struct event *event, nanos_t previous);
uint8_t *record_encode_end_mark(uint8_t *out);
