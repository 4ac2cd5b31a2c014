/* Spans from any number of files, in any order, and the traces that they form. */
#pragma once

#include "import/json_input.h"
#include "trace/trace.h"

#define MAX_IMPORTED_SPANS (4 << 20)
#define MAX_IMPORTED_ATTRS 4096 /* in one list */
#define MAX_SPAN_DEPTH 4096
#define MAX_SPAN_TIME ((nanos_t)1 << 62)
#define UNKNOWN_SERVICE "unknown_service"

/* OTLP's codes for a span's status. */
#define STATUS_OK 1
#define STATUS_ERROR 2

/* Beside each span of the pool. */
struct span_origin {
	uint8_t trace_id[16];
	bool is_partial; /* the backend said that it left spans of this trace out */
};

struct span_set {
	struct trace *pool; /* every span, with `parent_id` but no `parent`, and every resource */
	GArray *origins;
	GHashTable *resources;  /* by their JSON */
	uint64_t empty_answers; /* of a backend that found no trace */
	/* What span_set_traces() met, or had to correct. */
	uint64_t unidentified_spans, untimed_spans, spans_timed_by_children;
	uint64_t partial_traces, skewed_traces;
	nanos_t largest_skew;
};

struct span_set *span_set_new(void);
void span_set_free(struct span_set *set);

/* Whether a JSON object is of a format, and adding its spans; `set` is a struct span_set. */
bool otlp_json_detect(const json_t *object);
bool otlp_json_add(json_t *object, void *set, GError **error);
bool jaeger_json_detect(const json_t *object);
bool jaeger_json_add(json_t *object, void *set, GError **error);

/* Gives one trace, with its path, for each span whose parent is absent; the earliest first. */
bool span_set_traces(struct span_set *set, trace_fn *take, void *context, GError **error);

/* The rest is for the readers. */

/* True if the resource that `json` describes is new, and so needs its attributes and its label. */
bool span_set_resource(struct span_set *set, const json_t *json, uint32_t *resource);
/*
 * NULL at the limit. Valid until the next is added. Its times, and those of its events, are
 * negative where the file has no usable one. If either id is missing its own is 0, and it joins no
 * trace.
 */
struct span *span_set_add(struct span_set *set, const char *trace_id, const char *span_id,
			  uint32_t resource, const char *name, GError **error);
bool span_set_check_attrs(const json_t *list, GError **error);

/* Ids are hexadecimal, perhaps without leading zeros, or base64. Any other text is hashed. */
void trace_id_parse(const char *text, uint8_t id[16]);
/* 0 for NULL or "". */
uint64_t span_id_parse(const char *text);
