/* A scene with a fixed cast and probes, whose events may be planned in any order. */
#pragma once

#include "tests/unit/scene.h"

#define NANOSLEEP 35
#define FDATASYNC 75
#define FUTEX 202
#define RESTART_SYSCALL 219
#define EPOLL_WAIT 232
#define MS 1000

/* A process is its threads' id divided by 100. */
enum {
	FRONT = 101,
	WORKER,
	HELPER,
	TICKER,
	REPLICA = 201,
	CLIENT = 301
};
enum {
	SUBMIT,
	COMPLETE,
	EXECUTE,
	ASK,
	ACKED,
	SERVE,
	ANSWER,
	CALL,
	ARRIVE,
	ASK_OSD, /* as ASK, and names its peer by the value */
	LOCK     /* a span that waits for whichever request has a lock */
};

/* A probe hit has `probe`, and else `event` is whole. */
struct planned {
	int64_t time;
	struct event event;
	uint32_t probe;
	uint64_t value;
	int nesting; /* how many calls it is inside */
};

struct play {
	struct scene *scene;
	GArray *events;
};

#define WAIT(...) ((struct wait_event){ __VA_ARGS__ })
#define POLL(...) WAIT(.syscall = EPOLL_WAIT, __VA_ARGS__)
#define ON_FUTEX(address, ...) WAIT(.syscall = FUTEX, .futex = (address), __VA_ARGS__)
#define ASLEEP WAIT(.syscall = NANOSLEEP)
#define ON_DISK WAIT(.syscall = FDATASYNC, .wake = WAKE_BLOCK)
#define STOPPED WAIT(.state = WAIT_STOPPED, .waker = CLIENT)

struct play play_new(void);
void play_clear(struct play *play);
void plan(struct play *play, struct planned planned);
void hit(struct play *play, int64_t time, uint32_t tid, uint32_t probe, uint64_t value);
void call(struct play *play, int64_t from, int64_t to, uint32_t tid, uint32_t probe,
	  uint64_t value);
/* A call inside another, which has not returned if `to` is 0. */
void inner_call(struct play *play, int64_t from, int64_t to, uint32_t tid, uint32_t probe);
void block(struct play *play, int64_t from, int64_t to, uint32_t tid, struct wait_event wait);
/* A wait that is listed as open at `now`. */
void hang(struct play *play, int64_t from, int64_t now, uint32_t tid, struct wait_event wait);
void bytes(struct play *play, int64_t time, uint32_t tid, enum event_type type,
	   struct message_event message);
/* Returns the slowest request. */
const struct trace *perform(struct play *play);
/* The slowest request spent `least` microseconds or more on that activity in that thread. */
const struct cause *assert_blames(struct play *play, enum activity activity, const char *thread,
				  int64_t least);
/* The bystanders sleep throughout, so any time that is given to them shows as `sleep`. */
void add_bystanders(struct play *play);

typedef struct play Play;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Play, play_clear)
