/* More words for a scene in which a thread serves requests. Times are in microseconds. */
#pragma once

#include "tests/unit/scene.h"

#define MS 1000L

/* Where a thread waits: a system call, at a depth in its stack. */
struct site {
	int16_t syscall;
	int depth;
};

/* A wait that a timer ended, and one that is listed as open at `now`. */
void serving_wait(struct scene *scene, int64_t from, int64_t to, uint32_t tid, struct site site);
void serving_hang(struct scene *scene, int64_t from, int64_t now, uint32_t tid, struct site site);
/* The stack of the wait that began at `from`. */
void serving_stack(struct scene *scene, int64_t from, int64_t now, uint32_t tid,
		   const char *function);

/* On a client's connection. `arrived` may be 0. */
void serving_read(struct scene *scene, int64_t time, uint32_t tid, int connection, int64_t arrived);
void serving_write(struct scene *scene, int64_t time, uint32_t tid, int connection, uint32_t bytes);

void serving_set_probe(struct scene *scene, int64_t time, uint32_t probe, bool active);
/* An untimed probe with this one line, which has the key `job` if `key` is not FIELD_ATTR. */
uint32_t serving_point(struct scene *scene, const char *name, struct probe_line line,
		       enum field_kind key);

/* What the screen would be made from at `time`, but for the finished requests. */
struct overview *serving_status(struct scene *scene, int64_t time);
/* Ends the scene, and lists its requests as "name[start,end]" in milliseconds, with "?" if one is
 * incomplete. Free it. */
char *serving_finish(struct scene *scene);

#define assert_requests(scene, expected)                         \
	do {                                                     \
		g_autofree char *listed = serving_finish(scene); \
		assert_string_equal(listed, expected);           \
	} while (0)

#define assert_stuck(scene, time, n_stuck, n_lost)                        \
	do {                                                              \
		g_autoptr(Overview) status = serving_status(scene, time); \
		assert_int_equal(status->stuck->len, n_stuck);            \
		assert_int_equal(status->counters.requests_lost, n_lost); \
	} while (0)
