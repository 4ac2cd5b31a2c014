/*
 * From the ring's records to the event stream. The decoder keeps the thread table, hands whatever
 * must be read from a target to workers, and leaves each event with the stream until it is due.
 *
 * It belongs to the draining thread, and makes no call that can wait for a target. It reaches the
 * kernel side and the probes only through its options, so it runs without either.
 */
#pragma once

#include "drain/thread_table.h"

struct decoder_options {
	struct hooks *hooks;
	struct unwinder *unwinder;
	const GPtrArray *profiles;
	struct notices *notices;
	const struct bpf_counters *counters;
	int max_threads; /* for a message */
	struct kernel_calls kernel;
	void (*send_task)(struct probe_task task, void *context); /* to the probes; never waits */
	void *context;
};

struct decoder {
	struct decoder_options with;
	struct event_stream stream;
	struct thread_table threads;
	struct workers *stacks, *lookups; /* apart, since reading symbols can take seconds */
	GQueue inspections;               /* that are not yet due, the earliest first */
	GQueue inspected;                 /* those that were submitted, and may be repeated */
	nanos_t repeats_paid_until;
	nanos_t last_time; /* of the last record that had one */
	int n_probes;      /* that the stream has defined */
	uint32_t command;  /* its pid, if there is one */
	nanos_t command_released;
};

void decoder_init(struct decoder *decoder, const struct decoder_options *options);
/* False if a worker is left behind, stuck: the unwinder and the kernel side must then stay. */
bool decoder_clear(struct decoder *decoder);

/* A record_fn. */
void decoder_take(const struct record *record, void *decoder);

/* Delivers what is due by `horizon`, up to which every record has been taken. */
void decoder_advance(struct decoder *decoder, nanos_t horizon);
/* After each scan of the tasks: forgets what is gone, and says which limits have been reached. */
void decoder_sweep(struct decoder *decoder, nanos_t now);
/* Delivers everything up to `end`, and a last tick then. It waits two seconds at most. */
void decoder_end(struct decoder *decoder, nanos_t end);

/* Defines the probes that have been added since the last call. */
void decode_new_probes(struct decoder *decoder);

/* The parts of decoder_take() that have files of their own. */
void decode_object(struct decoder *decoder, const struct object_record *record);
void decode_disk(struct decoder *decoder, const struct disk_record *record);
void decode_call(struct decoder *decoder, struct thread_entry *thread,
		 const struct call_record *record);
void decode_inspect_later(struct decoder *decoder, struct thread_entry *thread,
			  const struct spec_field *field, uint64_t argument, nanos_t now);
void decode_inspect_at_attach(struct decoder *decoder, struct thread_entry *thread, nanos_t now);
void decode_due_inspections(struct decoder *decoder, nanos_t horizon);
void decode_text(struct thread_entry *thread, const struct text_record *record);
