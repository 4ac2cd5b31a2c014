/*
 * What the model learns of a thread as a server of requests: where it idles, how often it gets
 * somewhere, and what it is reading or answering. Each part has one file that changes it.
 */
#pragma once

#include "base/base.h"

#define MAX_IDLE_SITES 8

/* A place in the code where the thread has waited while it had no request. */
struct idle_site {
	uint64_t stack_pointer; /* the same on each visit, and so the place's name; 0 if unused */
	uint64_t futex;
	int16_t syscall;
	bool precedes_requests; /* the thread has gone straight from here to a request */
};

/* idle.c */
struct idling {
	struct idle_site sites[MAX_IDLE_SITES];
	struct idle_site *latest; /* of its last wait, until it takes a request up; or NULL */
	uint8_t next_site;        /* the one to replace */
	nanos_t since;            /* when it last began to wait for its next request, or 0 */
};

/* progress.c */
struct progress {
	nanos_t at;        /* its last sign of progress */
	nanos_t in_step;   /* when it was last known what request it had, if any */
	nanos_t run_start; /* since then it has neither blocked nor used a socket */
	nanos_t seen_at;   /* its last CPU sample, or the last listing of its wait */
	nanos_t unclear_start, unclear_end; /* a long wait that its stack has yet to explain */
	uint8_t short_runs;   /* that ended in a wait, since a long one that was no request's */
	bool taken;           /* it took a request up in this run */
	bool was_in_step;     /* ever */
	bool serves;          /* it has taken a request up */
	bool answers;         /* it has written to a client */
	bool batches;         /* it can serve for long with no sign that the scheduler shows */
	bool waits_in_work;   /* its open wait is no idle one */
	bool has_cut_request; /* a gap found it well into one, and it has shown no progress since */
};

/* The thread's latest read from a client, until a root takes it or the thread sleeps. */
struct client_read {
	nanos_t arrived, at; /* `at` is 0 if there is none */
	uint64_t connection;
	uint32_t object;
	bool is_deduced; /* `at` is only when it was noticed */
};

/* A thread's use of its sockets. */
struct socket_use {
	nanos_t at;             /* its last send or receive */
	struct call *unwritten; /* the latest hit whose message is in no socket yet */
	uint8_t n_unwritten;
	struct call *question;       /* without keys: its last send to a server, until a reply */
	uint64_t outgoing, incoming; /* of its last receive, until it idles; else 0 */
};

/* sessions.c */
struct session {
	uint64_t id;               /* as an inspection or its first request showed it; or 0 */
	char *statement;           /* as an inspection found it; or NULL */
	bool holds_in_transaction; /* as the last that waited for it found */
	bool awaits_lock;
	uint64_t holder; /* the session that it waits for, or 0; and that one's thread, or 0 */
	uint32_t holder_tid;
	bool holder_in_transaction;
};

/* questions.c: what the thread has read since it last waited. */
struct turn {
	uint32_t n_reads, n_prompts; /* of the latter, those that no send has yet followed */
	uint64_t prompted_by; /* the server connection of the last prompt; 0 for a client's */
};

struct worker_state {
	struct turn turn;
	struct session session;
	nanos_t heard_from_server; /* replies.c: its last receive, if from a server; or 0 */
	struct socket_use sockets; /* endpoints.c */
	struct request *backlog; /* backlogs.c: it stands for bytes that the thread leaves unread */
	struct idling idling;
	struct progress progress;
	struct client_read read; /* replies.c */
	bool takes_own_reads;    /* replies.c: a root has, so it is no mere I/O thread */
	nanos_t acted_at;        /* replies.c: when it last used a socket, or was woken */
	nanos_t polled_at;       /* replies.c: when it last began a poll, or 0 */
	nanos_t read_at;         /* replies.c: its last receive */
	bool sent_early; /* replies.c: its send has woken the reader, and is yet to return */
	struct request *replying; /* replies.c: ended, with its reply yet to be written */
	struct request *stall;    /* stalls.c: the one that it is in, or NULL */
	nanos_t judged, watched_since, idle_time, held_time; /* stalls.c */
};
