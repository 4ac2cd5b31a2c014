/* Latency over clock time, in slices that double in length as the run goes on. */
#pragma once

#include "summary/overview.h"

#define MAX_SLICES 512

/* All zero is an empty one. */
struct series {
	nanos_t length; /* of a slice */
	int64_t first;  /* the number, from 1970, of `slices[0]` */
	uint32_t count;
	struct time_slice *slices;
};

void series_clear(struct series *series);
/* A request that began at `start`, from 1970. */
void series_add(struct series *series, nanos_t start, const struct cause *cause);
void series_report(const struct series *series, struct overview *overview);
