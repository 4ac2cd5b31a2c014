/* From the ring's records to events, which it leaves with the stream. */
#pragma once

#include "drain/thread_table.h"

struct decoder {
	struct stream *stream;
	struct thread_table *threads;
	struct hooks *hooks;
	struct probe_manager *manager;
	struct stacks *stacks;
	nanos_t last_time; /* of the last record that had one */
	int n_probes;      /* that the stream has defined */
	uint32_t command;  /* its pid, if there is one */
	nanos_t command_released;
};

/* A record_fn. */
void decode(const struct record *record, void *decoder);

/* Defines the probes that have been added since the last call. */
void decode_new_probes(struct decoder *decoder);

/* The parts of decode(), each in its own file. */
void decode_object(struct decoder *decoder, const struct object_record *record);
void decode_call(struct decoder *decoder, struct member *member, const struct call_record *record);
void decode_text(struct member *member, const struct text_record *record);
