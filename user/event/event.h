/*
 * The event stream: all that the model ever learns, whether live or from a recording.
 *
 * Events arrive in time order, bar a rare straggler. Whatever an event names by id was defined
 * by an earlier one. Pointers are borrowed for the call that delivers the event. Text may hold any
 * bytes but NUL, and is NULL only where a comment says so. Process and thread ids are those of the
 * tracer's PID namespace.
 */
#pragma once

#include "base/base.h"

#include "event/reason.h"

/* The attributes by which a profile tells of a database's sessions. */
#define STATEMENT_ATTRIBUTE "db.query.text"
#define SESSION_ATTRIBUTE "db.connection.id"

#define MAX_DISK_USERS 4
#define MAX_AMOUNT (100000 * SECOND) /* of a time in the report of a disk or a connection */
#define MAX_SOURCES 256              /* recordings merged into one stream */
#define MAX_PROBES (1 << 18)         /* probe ids are below this */
#define MAX_PROBE_LINES 16           /* profile lines that name one function */
#define MAX_PROBE_FIELDS 64          /* their fields, together */
#define MAX_OBJECTS (1 << 16) /* object ids are 1 to this - 1; a new definition reuses an id */
#define MAX_STACKS (1 << 15)  /* the same for stack ids */
#define MAX_STACK_FRAMES 128
#define TICK_PERIOD (100 * MILLISECOND)
#define UNREAD_AFTER (100 * MILLISECOND) /* younger bytes make no EVENT_UNREAD */

/* The numbers of every enum here are stored in recordings: add at the end. */
enum event_type {
	EVENT_START,       /* first in each source */
	EVENT_TICK,        /* right after the start, then each TICK_PERIOD, and last of all */
	EVENT_PROBE,       /* defines a probe */
	EVENT_PROBE_STATE, /* a probe, or all of them, stopped or resumed */
	EVENT_PROCESS,     /* defines a process, before its threads; again after an exec */
	EVENT_THREAD,      /* defines `tid`; again when its name or tracking changes */
	EVENT_THREAD_EXIT,
	EVENT_OBJECT, /* defines something to wait on */
	EVENT_STACK,  /* defines a stack */
	EVENT_ENTER,
	EVENT_EXIT,
	EVENT_UNWIND,    /* the thread's stack pointer is now `call.frame`: deeper calls are over */
	EVENT_WAIT,      /* a whole wait, which ends at `time` */
	EVENT_OPEN_WAIT, /* a wait that had not ended at `time`: at attach, each second, at exit */
	EVENT_SAMPLE,    /* ties a stack to a wait or a moment */
	EVENT_SEND,
	EVENT_RECEIVE,
	EVENT_LOSS,       /* this thread lost events since its previous one; with no `tid`, some did
			     lately */
	EVENT_UNREAD,     /* each second: a socket of `tid`'s process has bytes that lie unread */
	EVENT_DISK,       /* what a disk has done lately, if it was slow about it */
	EVENT_INSPECTION, /* what a profile has read of a thread that waits */
	EVENT_CONNECTION, /* a connection of `tid`'s process has held its bytes up */
};

/* What counts as a request. */
enum request_mode {
	MODE_ROOTS,   /* root lines start them */
	MODE_SPANS,   /* there is no root line: each outermost span is one */
	MODE_SOCKETS, /* no probes: each read-to-reply on a socket */
	MODE_STALLS,  /* no probes and no sockets: the threads' longest stalls */
};

struct start_event {
	const char *host_name;
	const char *description; /* "db_bench (4711), profile rocksdb, 9 probes" */
	enum request_mode mode;
	bool keyed; /* some line has a key, so requests don't pass over sockets or to new threads */
	/* Both are 0, unless `watch` began this stream because something had been held up. */
	nanos_t head_start; /* for how long */
	nanos_t threshold;  /* what it takes for slow */
};

/* The counters run from the start. */
struct tick_event {
	nanos_t wall_time; /* CLOCK_REALTIME at `time` */
	uint64_t events_lost;
	uint64_t bad_reads;   /* expressions that met a bad pointer */
	uint64_t stacks_lost; /* over the rate limit, or unresolved in time */
	nanos_t probe_cost;   /* estimated time that the probes took from the targets */
	nanos_t other_cost; /* the tracer's own CPU time, and an estimate of its other hooks'; or 0
			     */
};

enum probe_role {
	ROLE_ROOT,
	ROLE_SPAN,
	ROLE_MARK,
	ROLE_END,
};

enum field_kind {
	FIELD_ATTR,
	FIELD_TO,
	FIELD_FROM,
	FIELD_SEND,
	FIELD_RECV,
	FIELD_TRACE,
	FIELD_ID,
	FIELD_PARENT,
	FIELD_TRACEPARENT,
	FIELD_PEER,      /* whom its message is for or from: its name, a dot and its value */
	FIELD_ROOT_ATTR, /* an attribute of the hit's request, and not of the hit */
	FIELD_INSPECT, /* starts the inspection of that name; its value never reaches the stream */
	/* These have no value. Their `text` has attributes' names in braces, for their values. */
	FIELD_TEXT,  /* an attribute */
	FIELD_TITLE, /* what a person would call the request */
	FIELD_STATE, /* the daemon's word for time in this call, or in the queue that it leads to */
	FIELD_IDLE,  /* the same, for time in that queue while its consumers idle */
	FIELD_RENAME, /* the span's name, where its attributes have values */
	FIELD_ERROR,  /* its request has failed, with this message */
	FIELD_NEXT,   /* the name of the thread that has the request next */
};

static inline bool field_is_template(enum field_kind kind)
{
	return kind >= FIELD_TEXT;
}

/* Only a client's request has a latency. The others are counted apart. */
enum request_kind {
	REQUEST_CLIENT,
	REQUEST_LONG_POLL,  /* the client asked to wait */
	REQUEST_BACKGROUND, /* the daemon's own work */
	REQUEST_LET_GO, /* only of a hit: the daemon is done with it, so its end may never come */
};

struct probe_line {
	enum probe_role role;
	bool awaits_end;        /* a root whose profile has an `end` */
	const char *name;       /* replaces the function's name on the span; or NULL */
	enum request_kind kind; /* what a hit shows its request to be */
	bool since_arrival;     /* a root that starts when its bytes reached the socket */
	bool until_written;     /* a root that ends with the last write of its reply */
	bool holder_is_session; /* a span or mark that waits for a lock which a client's session
				   holds */
	bool splits_on_change;  /* a root whose next hit, if it has other text, is the next request
				 */
	bool holder_in_request; /* a span that waits for what nobody holds between requests */
	bool holder_is_timer;   /* a span that waits only for time to pass */
};

struct probe_field {
	enum field_kind kind;
	uint8_t line;
	const char *name; /* the attribute's, key's or peer's; "" for the other kinds */
	const char *text; /* of a template; else NULL */
};

/* One function, with every line that names it. Ids count from 0, across all processes. */
struct probe {
	uint32_t id;
	const char *name;      /* demangled, without parameters */
	const char *code_file; /* or NULL */
	uint32_t code_line;
	bool timed; /* its exits are probed too; otherwise a hit is a point */
	uint8_t n_lines, n_fields;
	const struct probe_line *lines;
	const struct probe_field *fields;
};

#define ALL_PROBES UINT32_MAX

/* Calls that are open when their probe stops will never be seen to end. */
struct probe_state_event {
	uint32_t probe;
	bool active;
};

struct process_event {
	uint32_t pid, parent_pid;
	const char *name;
	const char *executable, *service, *instance, *container_id; /* each may be NULL */
	bool by_sockets; /* no probe starts its requests, though others' do, so its sockets show
			    them */
};

/* How much we see of a thread. */
enum thread_tracking {
	THREAD_NAMED,    /* met as a waker or a holder; we see nothing else of it */
	THREAD_FOLLOWED, /* woke a target, or held its lock; we now see its waits */
	THREAD_TRACED,   /* a target's */
};

struct thread_event {
	uint32_t pid;     /* a named thread's process need not be defined */
	uint32_t creator; /* the thread that created it just now, or 0 */
	enum thread_tracking tracking;
	const char *name;
};

enum object_kind {
	OBJECT_FILE,   /* a regular file or a folder; `name` is its path */
	OBJECT_DEVICE, /* a block device */
	OBJECT_PIPE,
	OBJECT_TCP, /* `name` is the peer's address, or the local one with port 0 for a listener */
	OBJECT_UDP,
	OBJECT_UNIX,
	OBJECT_OTHER, /* epoll, eventfd, a terminal */
};

struct object {
	uint32_t id;
	enum object_kind kind;
	const char *name;
	const char *device; /* the block device under it, "vda"; or NULL */
	uint16_t port;
	const char *disks; /* the physical ones under that device, between spaces; or NULL */
};

struct frame {
	const char *function; /* NULL where no symbol covers the address */
	const char *module;   /* the file's base name; NULL in the kernel */
	uint64_t offset;      /* in the module */
};

struct stack {
	uint32_t id;
	uint32_t n_frames;
	const struct frame *frames; /* innermost first, so the kernel's come first */
	const char *state;          /* a profile's word for being in one of them; or NULL */
	const char *role;           /* its word for a process that is; or NULL */
};

enum value_type {
	VALUE_NUMBER, /* as read; but for keys and ids, hash_mix() over the list, from 0 */
	VALUE_TEXT,   /* already redacted, or an enum's name */
};

/* A field that could not be read has no value. */
struct value {
	uint8_t field;
	uint8_t type;
	union {
		uint64_t number;
		const char *text;
	};
};

enum exit_kind {
	EXIT_RETURN,
	EXIT_TAIL,         /* it jumped to another function, and we won't see that one return */
	EXIT_TAIL_PENDING, /* the same, but an EVENT_UNWIND with EXIT_RETURN will tell us when */
	EXIT_THROWN,       /* EVENT_UNWIND only: an exception was caught, or a longjmp */
	EXIT_SWITCHED,     /* EVENT_UNWIND only: the thread is leaving this stack for a fiber's */
	EXIT_RESUMED, /* the same, next: `frame` is at or just below where that fiber switched away
		       */
	EXIT_JUMPING, /* before a longjmp's EXIT_THROWN: where it starts from, maybe on another
			 stack */
};

struct call_event {
	uint64_t frame; /* the canonical frame address: the stack pointer before the call */
	uint32_t probe;
	uint16_t lines; /* EVENT_ENTER: a bit for each line whose `if=` held */
	uint8_t exit;   /* enum exit_kind */
	uint8_t n_values;
	const struct value *values; /* those that use `ret` come with the exit */
};

enum wait_state {
	WAIT_RUNNABLE, /* preempted, or it yielded */
	WAIT_BLOCKED,
	WAIT_STOPPED, /* by a signal, a debugger or a freezer */
	WAIT_NEW, /* a new thread, from its creation to its first run; its creator is the waker */
	WAIT_UNSEEN, /* the switch-out was missed; `start` is when it was last known to run */
};

enum wake_source {
	WAKE_NONE, /* not woken, or the wake-up was missed */
	WAKE_TASK, /* a user task, also through a network softirq that it raised itself */
	WAKE_KERNEL_THREAD,
	WAKE_TIMER,
	WAKE_BLOCK,     /* a block device's completion */
	WAKE_NETWORK,   /* a network softirq on a bystander */
	WAKE_INTERRUPT, /* any other */
};

enum wait_flag {
	WAIT_IOWAIT = 1 << 0,
	WAIT_THROTTLED = 1 << 1,    /* a cgroup CPU limit kept it runnable */
	WAIT_FAULT = 1 << 2,        /* blocked outside any system call */
	WAIT_START_UNSEEN = 1 << 3, /* it was waiting already when we first saw the thread */
	WAIT_END_UNSEEN = 1 << 4,   /* the switch-in was missed, some time before `time` */
	WAIT_AFTER_IO = 1 << 6,     /* the thread has started I/O since it last blocked */
	WAIT_SIGNALLED = 1 << 5,    /* a signal cut it short, and the waker only sent that */
};

/*
 * The lock that a wait is for. With no holder it goes by the system call alone, which shows
 * only an untimed mutex (or a futex that is used just like one) and a PI futex.
 */
enum lock_kind {
	LOCK_NONE,
	LOCK_MUTEX,    /* glibc's, and so std::mutex */
	LOCK_RWLOCK,   /* glibc's, held by a writer: readers leave no id */
	LOCK_PI_FUTEX, /* a mutex with priority inheritance */
	LOCK_FILE,     /* flock or fcntl: a process holds it, and its main thread stands for it */
	LOCK_JOIN,     /* pthread_join: the holder is the thread that has yet to exit */
	LOCK_SESSION,  /* a database's. No event has it: the model learns it from a profile. */
};

#define NO_SYSCALL (-1)

struct wait_event {
	nanos_t start;
	nanos_t woken;          /* 0 for WAKE_NONE; before `start` when the wake-up came early */
	uint64_t futex;         /* its address, or 0 */
	uint64_t stack_pointer; /* the user's, when it blocked; or 0 */
	uint32_t object;        /* or 0 */
	uint32_t waker;         /* a thread, for WAKE_TASK and WAKE_KERNEL_THREAD */
	uint32_t cpu_holder;    /* the thread that had the CPU meanwhile, or 0 */
	int16_t syscall;        /* its x86-64 number */
	uint8_t state, wake, flags;
	uint8_t lock; /* enum lock_kind */
	/*
	 * For an open wait, and one that a timer or a signal ended: the thread that held the lock
	 * at `time`; or 0. It is `tid` itself in a self-deadlock. Each report of an open wait
	 * replaces the last, and the first may have no holder yet.
	 */
	uint32_t lock_holder;
	uint8_t reason;    /* as far as the kernel side can tell */
	uint8_t cpu_share; /* the percentage that went to programs named as `cpu_holder`'s; or 0 */
	uint32_t cgroup;   /* the object whose limit is behind `reason` or WAIT_THROTTLED; or 0 */
};

/* One process's part in a disk's work. What the kernel writes back is that of whoever dirtied it.
 */
struct disk_user {
	uint32_t pid;     /* 0 if it is not known */
	uint32_t cgroup;  /* an object, or 0 */
	const char *name; /* or "" */
	bool by_journal;  /* the file system's journal wrote it */
	uint64_t bytes, requests;
};

/* The requests of a millisecond or more that a disk has completed, from `length` before `time`. */
struct disk_event {
	nanos_t length;
	nanos_t busy;         /* with any of them under way */
	nanos_t latency;      /* their sum */
	nanos_t solo_latency; /* of the last small one that had the disk to itself; or 0 */
	uint64_t bytes;
	uint64_t bytes_waiting; /* each one's bytes times its microseconds */
	uint32_t requests;
	uint8_t n_users;
	const char *name;
	const struct disk_user *users;
};

struct connection_event {
	nanos_t length, age; /* it lasted that long, until `age` before `time` */
	uint64_t outgoing;   /* as in struct message_event */
	uint32_t object;
	uint8_t reason;
};

/* As a holder: the one that was found before has let go, and no other is known. */
#define HOLDER_GONE UINT64_MAX

/* A session is a database's id for a connection. Each text may be NULL, and each id 0. */
struct inspection_event {
	uint64_t session;
	const char *statement; /* that it runs, or ran last */
	const char *state;     /* the daemon's word for its wait */
	uint64_t holder;       /* the session that has the lock which it waits for */
	bool holder_in_transaction;
	const char *awaited; /* a peer that it waits for */
};

enum sample_kind {
	SAMPLE_WAIT,  /* where `tid` was in the wait that holds the moment `at` */
	SAMPLE_WAKER, /* where its waker was when it ended that wait */
	SAMPLE_CPU,   /* where `tid` was running at `at` */
};

/* Comes before or after its wait's event, but within a millisecond of it. */
struct sample_event {
	nanos_t at;
	uint32_t stack;
	enum sample_kind kind;
};

enum message_flag {
	MESSAGE_POSITIONED = 1 << 0, /* TCP: `position` is valid */
	MESSAGE_EARLY = 1 << 1,      /* a send still under way has woken someone; no length yet */
	MESSAGE_DRAINED = 1 << 2,    /* a receive that left nothing queued */
	MESSAGE_SERVER = 1 << 3,     /* this end was accepted from a listening socket */
	MESSAGE_UNACCEPTED = 1 << 4, /* EVENT_UNREAD: the connection still waits for accept() */
	MESSAGE_FULL = 1 << 5,       /* EVENT_UNREAD: it is the other end that leaves ours unread */
	MESSAGE_DEDUCED =
		1 << 6, /* a receive, as by splice(), that was noticed only at the next send */
};

/*
 * Bytes on a stream socket: sent, received, or for EVENT_UNREAD all that wait to be read. A receive
 * of 0 bytes is the end of the stream, and a send of 0 that is not early found the socket full.
 */
struct message_event {
	uint64_t outgoing, incoming; /* its two directions; the other end has them swapped */
	uint32_t position;           /* the sequence number after the last byte */
	uint32_t length;
	uint32_t object; /* the socket, or 0 */
	uint8_t flags;
	/*
	 * When the first of these bytes reached the socket; 0 for a send, and where it is unknown.
	 * Where the kernel can't tell exactly, this is later than the truth.
	 */
	nanos_t arrived;
};

struct event {
	nanos_t time;
	uint32_t tid; /* 0 for what concerns no thread */
	uint8_t type;
	uint8_t source; /* which recording, when several are merged; every id is local to it */
	union {
		struct start_event start;
		struct tick_event tick;
		struct probe probe;
		struct probe_state_event probe_state;
		struct process_event process;
		struct thread_event thread;
		struct object object;
		struct stack stack;
		struct call_event call;
		struct wait_event wait;
		struct sample_event sample;
		struct message_event message;
		struct disk_event disk;
		struct connection_event connection;
		struct inspection_event inspection;
	};
};

typedef void event_fn(const struct event *event, void *context);
