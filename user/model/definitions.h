/*
 * What the stream defined: hosts, processes, probes, objects and stacks.
 *
 * Names are interned GRefStrings, so equal names are one pointer. An object or a stack lives for
 * as long as some timeline mentions it, though its id may have been given to another.
 */
#pragma once

#include "base/table.h"
#include "event/event.h"

#define MAX_PEER_NAMES 65536

struct known_probe {
	struct probe probe; /* a copy that owns its text */
	uint64_t key_hashes[MAX_PROBE_FIELDS];
	uint16_t root_lines, span_lines, end_lines, kind_lines, held_in_request_lines;
	uint16_t session_lock_lines, timer_lines, error_lines;
	uint16_t let_go_lines, state_lines, idle_lines, root_attr_lines;
	uint16_t to_lines, from_lines, send_lines, recv_lines, peer_lines;
	uint16_t serving_lines; /* those by which a thread takes a request up */
	uint64_t hits;
	uint32_t open_calls;
	bool is_out;
	/* What has been seen to follow a request's call of it; see lost.h. */
	bool requests_end_next, requests_go_on_later;
};

/* One tracer's stream. */
struct source {
	char *host_name, *description;
	enum request_mode mode;
	bool keyed;
	nanos_t head_start, threshold;
	bool has_states;        /* some line or stack has a word for a delay */
	bool has_sessions;      /* some line waits for a session's lock */
	bool has_keyless_end;   /* some end line can find its request only by the thread */
	bool has_written_roots; /* some root lasts until its reply is written */
	struct tick_event tick; /* the latest */
	nanos_t started, wall_offset;
	nanos_t scanned;                   /* when open waits were last listed */
	nanos_t lossy_until;               /* events were last lost at or before this */
	nanos_t paused_since, paused_time; /* all probes are out, or NEVER; and were before that */
	GPtrArray *probes_out;             /* those that are out on their own */
	/* Each is NEVER while it lasts, and 0 if it has never been so. */
	nanos_t partial_until;         /* some probe was out */
	nanos_t blind_until;           /* one was that starts, passes on or ends requests */
	nanos_t endless_until;         /* one was that passes them on or ends them */
	GHashTable *serving_functions; /* the names of timed probes that have serving lines */
	GPtrArray *probes, *objects, *stacks; /* by id; NULL where undefined */
	GHashTable *processes;                /* by id */
	struct table threads;                 /* by id */
	struct disk_history *disks;           /* disks.c; or NULL */
	struct hold_ups *hold_ups;            /* hold_ups.c; or NULL */
	struct table peer_names;              /* interned, by a hash of their two parts */
};

struct process {
	uint32_t references;
	uint32_t pid, parent_pid;
	uint64_t serial; /* unlike the pid, never reused */
	struct source *source;
	char *name, *executable, *service, *instance, *container_id;
	char *role;     /* what its stacks show it to be: "checkpointer"; or NULL */
	bool is_client; /* it has woken a server whose requests are guessed, with bytes to read */
	bool runs_goroutines;
	bool by_sockets;      /* its requests are read from its sockets */
	GQueue threads;       /* the live ones' timelines */
	bool switches_stacks; /* a call that it seemed to have left came back: it runs fibers */
	bool jumps_down;      /* a longjmp has gone to a lower address, and so to another stack */
	bool shows_switches;  /* a probe tells where each of its switches goes */
	nanos_t multiplexed_since; /* when a connection to it was first found to be so, or 0 */
	struct table
		peer_connections; /* endpoints.c: by a peer's name, where it was last written to */
	struct table consumers;   /* keys.c */
	bool is_target;           /* it was traced from its start, and its parent was not */
};

struct known_object {
	uint32_t references;
	enum object_kind kind;
	uint16_t port;
	char *name, *device;
	char *disks; /* or NULL */
	char *text;  /* the name, with a port where there is one */
	uint64_t text_hash;
};

struct known_stack {
	uint32_t references;
	uint32_t n_frames;
	char *function; /* the innermost named one outside the kernel and the runtime; or NULL */
	char *state, *role; /* or NULL */
	bool is_of_go;
	enum reason reason; /* what its kernel frames show */
	struct frame frames[];
};

/* An interned copy, or another reference to one. Each takes NULL. */
char *name_intern(const char *text);
char *name_ref(const char *name);
void name_unref(const char *name);
void name_replace(char **name, const char *text);

struct source *source_new(void);
void source_free(struct source *source);
void source_describe(struct source *source, const struct start_event *start);
void source_define_probe(struct source *source, const struct probe *probe);
void source_define_object(struct source *source, const struct object *object);
void source_define_stack(struct source *source, const struct stack *stack);

/* "osd.2". It lasts as long as the source. NULL past MAX_PEER_NAMES. */
const char *source_peer_name(struct source *source, const char *kind, uint64_t number);

static inline nanos_t source_paused_time(const struct source *source, nanos_t now)
{
	return source->paused_time + now - MIN(source->paused_since, now);
}

/* The entry of one of a source's arrays, or NULL. */
static inline void *source_lookup(const GPtrArray *array, uint32_t id)
{
	return id < array->len ? array->pdata[id] : NULL;
}

struct process *process_new(struct source *source, uint32_t pid, uint64_t serial);
void process_describe(struct process *process, const struct process_event *event);
void process_unref(struct process *process);

/* Whether its requests can't be told apart, so that its threads' stalls stand in for them. */
static inline bool process_shows_only_stalls(const struct process *process)
{
	return process->source->mode == MODE_STALLS || process->multiplexed_since;
}

/* Whether its requests are read from its sockets. */
static inline bool process_guesses_requests(const struct process *process)
{
	return process->source->mode == MODE_SOCKETS || process->by_sockets;
}

/* What an operator calls it: "osd.1", else its name. */
static inline const char *process_label(const struct process *process)
{
	return process->instance ?: process->role ?: process->name;
}

void object_unref(struct known_object *object);
void stack_unref(struct known_stack *stack);
