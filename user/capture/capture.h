/*
 * Turns live processes into the event stream of event/event.h. The only code that needs root.
 *
 * One thread opens, polls, finishes and closes a capture. Polling never waits for a file or a
 * probe: attaching to new processes, removing probes and unwinding stacks have threads of their
 * own.
 */
#pragma once

#include <sys/types.h>

#include "event/event.h"
#include "event/thread_sample.h"

#define DEFAULT_MAX_OVERHEAD 0.10
#define DEFAULT_RING_BYTES ((size_t)32 << 20)

/* All of it is borrowed until capture_close(). Zero is the default for every number. */
struct capture_options {
	/* The targets: exactly one of these four. */
	const pid_t *pids;
	size_t n_pids;
	const char *cgroup; /* a folder of either version's hierarchy */
	const char *name;   /* a glob for programs' names, now and later */
	char **command;     /* NULL-terminated */

	/* Of `struct profile *`. NULL or empty: the built-in ones that match, or else no probes. */
	GPtrArray *profiles;
	bool without_profiles; /* not the built-in ones either */

	double max_overhead; /* the share of their time that the targets may lose; 1 is no limit */
	double duty; /* the share of the time that calls are probed; 0 and 1 are all of it */
	bool force;  /* probe in spite of the signs that it may do harm */
	bool classic_probes; /* don't use uprobe_multi, even where it works */
	size_t ring_bytes;   /* rounded up to a power of two */
	uint32_t max_threads;
	/*
	 * A light capture has no waits, stacks or socket traffic: only threads, each second's
	 * unread bytes, and the hits of each profile's tripwire. It reduces `profiles` to that.
	 */
	bool is_light;
	nanos_t poll_period; /* in place of one that follows the load */
	notice_fn *notice;
};

typedef struct capture Capture;

/*
 * Loads and attaches everything, or leaves nothing behind. A command is started, and then held
 * until the first capture_poll(). It inherits no blocked signals.
 */
struct capture *capture_open(const struct capture_options *options, GError **error);

/*
 * capture_open() in two steps, so that the second takes only milliseconds. The first loads and
 * plans, and touches no target. The second attaches to these processes in place of the options'
 * own, the most urgent first, because something has been held up since `since`,
 * and may come to be for `threshold`.
 */
struct capture *capture_arm(const struct capture_options *options, GError **error);
bool capture_fire(struct capture *capture, const GArray *pids, nanos_t since, nanos_t threshold,
		  GError **error);

/*
 * A forked child may fire an armed capture, and close it. Once it has exited, this arms the
 * parent's again, far sooner than loading would. That is safe only if the child's
 * capture_left_nothing().
 */
bool capture_rearm(struct capture *capture);
bool capture_left_nothing(void);

/* "db_bench (4711), profile rocksdb, 9 probes" */
const char *capture_description(const struct capture *capture);

/*
 * Delivers the events that are due, in order, having slept up to 50 ms if there were few. The
 * first call begins with EVENT_START. Returns false once no target is left.
 */
bool capture_poll(struct capture *capture, event_fn *deliver, void *context);

/* The two halves of capture_poll(), for a caller that must act on the events before it sleeps. */
bool capture_take(struct capture *capture, event_fn *deliver, void *context);
void capture_sleep(struct capture *capture);
/* Every event up to this time has been delivered. */
nanos_t capture_horizon(const struct capture *capture);

/* Of a light capture: what each thread is at. Valid until the next call. */
const struct thread_sample *capture_sample(struct capture *capture, size_t *count);

/* Takes the probes out before this process stops, and waits for that; or puts them back afterwards.
 */
void capture_suspend(struct capture *capture, bool is_suspended);

/*
 * Ends the stream: the waits still open, every event held back, and a last tick. The probes begin
 * to come out, but it waits for no target.
 */
void capture_finish(struct capture *capture, event_fn *deliver, void *context);

/* Whether it has said that a target moved this function to where no probe reaches. */
bool capture_cannot_reach(const struct capture *capture, const char *function);

/* The command's status as waitpid() gives it, or -1 if there is none or it still runs. */
int capture_command_status(struct capture *capture);

/* Waits until every probe is out. A command that still runs is left running. */
void capture_close(struct capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Capture, capture_close)
