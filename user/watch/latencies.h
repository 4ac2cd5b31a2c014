/* How long requests took, by process and by kind, in few and fixed buckets. Plain data. */
#pragma once

#include "base/base.h"

#define MAX_LATENCY_SERIES 128 /* the last stands for all further ones */
#define MAX_LABEL_BYTES 64
#define N_LATENCY_BOUNDS 16

struct latency_series {
	char process[MAX_LABEL_BYTES], request[MAX_LABEL_BYTES];
	uint64_t counts[N_LATENCY_BOUNDS +
			1]; /* of those up to each bound, and over the one before */
	nanos_t total;
};

struct latencies {
	unsigned n_series;
	struct latency_series series[MAX_LATENCY_SERIES];
};

extern const nanos_t latency_bounds[N_LATENCY_BOUNDS];

/* The names may be any bytes. The series has them as printable UTF-8, cut short if need be. */
struct latency_series *latencies_find(struct latencies *latencies, const char *process,
				      const char *request);
void latency_series_add(struct latency_series *series, nanos_t duration);
