/*
 * A trace: a span tree with its critical path, and the slice of the timelines that it covers.
 *
 * It owns all that it points to, and never changes once a sink has it, so any thread may hold a
 * reference. Times count from 1970. Text is valid UTF-8, but untrusted: escape it for its medium.
 */
#pragma once

#include "cause/cause.h"

#define NO_INDEX UINT32_MAX

enum attr_type {
	ATTR_TEXT,
	ATTR_INT,
	ATTR_BOOL,
	ATTR_DOUBLE,
	ATTR_BYTES, /* `text` holds them in base64 */
	ATTR_ARRAY, /* `items`, whose keys are "" */
	ATTR_MAP,   /* `items` */
	ATTR_EMPTY,
};

struct attr {
	const char *key;
	enum attr_type type;
	union {
		const char *text;
		int64_t integer;
		bool flag;
		double real;
		GArray *items;
	};
};

/* One process. Every `attrs` is an array of struct attr from trace_attrs(), with unique keys. */
struct resource {
	const char *label; /* for people: "osd.1", "db_bench" */
	GArray *attrs;
};

struct span_event {
	nanos_t time;
	const char *name;
	GArray *attrs;
};

struct span_link {
	uint8_t trace_id[16];
	uint64_t span_id;
	GArray *attrs;
};

/* OTLP's numbers. */
enum span_kind {
	SPAN_UNSPECIFIED,
	SPAN_INTERNAL,
	SPAN_SERVER,
	SPAN_CLIENT,
	SPAN_PRODUCER,
	SPAN_CONSUMER,
};

enum span_role {
	SPAN_ROLE_CALL, /* also every span that another tracer made */
	SPAN_ROLE_WAIT,
	SPAN_ROLE_WORK, /* what a thread did while the request waited for it */
	SPAN_ROLE_HANDOFF,
};

struct span {
	uint64_t id;        /* sent with its most significant byte first */
	uint64_t parent_id; /* 0 for none; may name a span outside this trace */
	uint32_t parent;    /* its index, which is lower than this span's; or NO_INDEX */
	uint32_t resource;
	uint32_t lane; /* or NO_INDEX */
	const char *name;
	enum span_kind kind;
	enum span_role role;
	enum reason reason;          /* of a wait */
	const char *other_statement; /* of the other request that its thread served; or NULL */
	nanos_t start, end;
	GArray *attrs;
	GArray *events, *links; /* NULL until the first is added */
	uint8_t status;         /* OTLP's code */
	const char *status_message, *trace_state, *scope_name, *scope_version; /* or NULL */
};

/* A piece of the critical path. Steps are in time order, and tile the first span exactly. */
struct step {
	nanos_t start, end;
	enum activity activity;
	uint32_t span;        /* whose share this is */
	uint32_t lane;        /* the thread that it was spent on, or NO_INDEX */
	const char *function; /* or NULL */
	const char *object;   /* or NULL */
	const char *stack;    /* sampled functions, outermost first, one a line; or NULL */
	bool behind;          /* spent on another request */
};

enum lane_state_kind {
	LANE_RUNNING,
	LANE_RUNNABLE,
	LANE_BLOCKED,
	LANE_UNKNOWN,
};

struct lane_state {
	nanos_t start, end;
	enum lane_state_kind kind;
	enum activity activity; /* ACTIVITY_PEER when a task ended it */
	const char *detail;     /* "fdatasync /db/000042.sst"; or NULL */
};

struct lane_call {
	nanos_t start, end;
	uint32_t depth;
	const char *name;
	bool own; /* it belongs to this trace's request */
};

/* One thread. Its states and calls are in start order, and empty unless a sink wants lanes. */
struct lane {
	uint32_t resource;
	uint32_t tid;
	const char *name;
	GArray *states, *calls;
};

enum edge_kind {
	EDGE_WAKE,
	EDGE_HANDOFF,
	EDGE_MESSAGE,
};

/* An arrow between lanes. Like states and calls, there only if a sink wants lanes. */
struct edge {
	enum edge_kind kind;
	uint32_t from_lane, to_lane;
	nanos_t from_time, to_time;
	const char *label; /* the key's name; or NULL */
	bool on_path;
};

struct trace {
	uint8_t id[16];
	GArray *resources, *spans, *steps, *lanes, *edges; /* the first span is the root */
	struct cause cause;
	const char *summary; /* the cause in words; or NULL */
	const char *title;   /* what its profile calls the request, beyond its name; or NULL */
	/* Private. */
	gatomicrefcount references;
	GStringChunk *text;
	GPtrArray *arrays;
	const char *recent_texts[64];
	size_t text_bytes;
};

#define trace_resource(trace, i) (&g_array_index((trace)->resources, struct resource, i))
#define trace_span(trace, i) (&g_array_index((trace)->spans, struct span, i))
#define trace_lane(trace, i) (&g_array_index((trace)->lanes, struct lane, i))

struct trace *trace_new(void);
struct trace *trace_ref(struct trace *trace);
void trace_unref(struct trace *trace);
typedef struct trace Trace;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_unref)

typedef void trace_fn(struct trace *trace, void *context);

nanos_t trace_duration(const struct trace *trace);
/* Roughly the memory that it holds, for queues with a byte limit. */
size_t trace_bytes(const struct trace *trace);
/* Its id as 32 hexadecimal digits. */
const char *trace_id_text(const struct trace *trace, char buffer[33]);

/* The trace's own copy of `text`, made valid UTF-8. NULL stays NULL. */
const char *trace_text(struct trace *trace, const char *text);
/* An empty attribute list that lives as long as the trace. */
GArray *trace_attrs(struct trace *trace);

/* These return the new index. Adding moves the array, so hold indexes and not pointers. */
uint32_t trace_add_resource(struct trace *trace, const char *label);
uint32_t trace_add_lane(struct trace *trace, uint32_t resource, uint32_t tid, const char *name);
/* An internal span on no lane, with its parent's id filled in. */
uint32_t trace_add_span(struct trace *trace, uint32_t parent, uint32_t resource, uint64_t id,
			const char *name);
/* These return the attributes of what they added. */
GArray *trace_add_event(struct trace *trace, uint32_t span, nanos_t time, const char *name);
GArray *trace_add_link(struct trace *trace, uint32_t span, const uint8_t trace_id[16],
		       uint64_t span_id);

/* Each replaces the key's earlier value, and copies the text. A NULL text sets nothing. */
void attr_set(struct trace *trace, GArray *attrs, struct attr attr);
void attr_set_text(struct trace *trace, GArray *attrs, const char *key, const char *text);
void attr_set_int(struct trace *trace, GArray *attrs, const char *key, int64_t integer);
void attr_set_bool(struct trace *trace, GArray *attrs, const char *key, bool flag);

const struct attr *attr_find(const GArray *attrs, const char *key);
/* NULL, or 0, when the key is absent or of another type. */
const char *attr_text(const GArray *attrs, const char *key);
int64_t attr_int(const GArray *attrs, const char *key);

/* The innermost call around a step, on the step's own thread; or NULL. */
const struct span *trace_step_call(const struct trace *trace, const struct step *step);
/* The lane of the thread that hit a mark, which need not be its span's; or NO_INDEX. */
uint32_t trace_mark_lane(const struct trace *trace, const struct span *span,
			 const struct span_event *mark);
