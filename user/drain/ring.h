/*
 * Reads a BPF ring buffer. Unlike libbpf's reader it stops after so many records, and says whether
 * it was held up by one that a preempted program has yet to finish: time order depends on knowing.
 */
#pragma once

#include "base/base.h"
#include "bpf/events.h"

struct ring;

struct ring *ring_open(int map_fd, size_t size, GError **error);
void ring_close(struct ring *ring);

typedef void record_fn(const struct record *record, void *context);

/* Returns true if it read all that had been begun by the time of the call. */
bool ring_read(struct ring *ring, unsigned max_records, record_fn *consume, void *context);

uint64_t ring_bytes_read(const struct ring *ring);

/* Returns true if an urgent record or a signal ended the wait. */
bool ring_await(struct ring *ring, nanos_t patience);
