/* What a backend's reply means, by OTLP's rules for HTTP and gRPC. Pure, and safe on any bytes. */
#pragma once

#include "base/base.h"

#define MAX_RETRY_DELAY (300 * SECOND)

struct reply {
	bool grpc;
	long status;         /* HTTP's */
	nanos_t retry_after; /* or 0 */
	GByteArray *body;
	bool oversized; /* the body was cut at MAX_REPLY_BYTES */
	char *content_type, *grpc_status, *grpc_message, *grpc_details; /* each may be NULL */
};

enum post_outcome {
	OUTCOME_ACCEPTED,  /* but for `rejected` spans */
	OUTCOME_RETRY,     /* the backend is away or busy */
	OUTCOME_GARBLED,   /* we cannot tell, and asking again may get the same for ever */
	OUTCOME_TOO_LARGE, /* a smaller request may pass */
	OUTCOME_REFUSED,
};

struct post_result {
	enum post_outcome outcome;
	bool reset; /* to be retried, since its HTTP/2 stream was reset */
	uint64_t rejected;
	nanos_t delay;      /* how long the backend asks us to wait; or 0 */
	char *reason;       /* partly the backend's own text, raw; NULL only for a full success */
	const char *advice; /* where the reply itself suggests a remedy; or NULL */
};

void reply_clear(struct reply *reply);
/* Takes one line of the headers or trailers, as it came. */
void reply_add_header(struct reply *reply, const char *line, size_t length);
/* False once the body is too large to go on. */
bool reply_add_body(struct reply *reply, const void *data, size_t size);

/* The caller frees the reason. */
struct post_result reply_judge(const struct reply *reply);
