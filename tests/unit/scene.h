/* Plays made-up events through the model and the analysis. Times are in microseconds. */
#pragma once

#include "summary/summary.h"
#include "trace/spans.h"

#define SCENE_START (1000 * SECOND)

struct scene {
	struct model *model;
	struct path *path;
	struct summary *summary, *summary_of_sketches;
	uint32_t n_runs;   /* in the sketches */
	GPtrArray *traces; /* in the order in which they closed */
	uint32_t n_probes;
	nanos_t next_tick;
	uint64_t events_lost;
	size_t peak_history;
};

struct scene *scene_new(enum request_mode mode, bool keyed);
void scene_free(struct scene *scene);
typedef struct scene Scene;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Scene, scene_free)

static inline nanos_t at(int64_t microseconds)
{
	return SCENE_START + microseconds * MICROSECOND;
}

/* Sets its time, and puts in any ticks that are due before it. */
void scene_add(struct scene *scene, int64_t time, struct event event);

/* A thread that is there from the start. Its process is its id divided by 100. */
void scene_thread(struct scene *scene, uint32_t tid, const char *name);

/*
 * A probe of one line: "root", "root+" (it awaits an end), "span", "span!" (a wait for a lock that
 * requests hold), "mark" or "end". Its fields are words such as "to.job recv.reply attr.size
 * trace".
 */
uint32_t scene_probe(struct scene *scene, const char *role, const char *name, const char *fields);

/* `depth` stands for a frame address. Every field gets `value`. */
void scene_enter(struct scene *scene, int64_t time, uint32_t tid, uint32_t probe, int depth,
		 uint64_t value);
void scene_exit(struct scene *scene, int64_t time, uint32_t tid, uint32_t probe, int depth);
uint64_t scene_frame(int depth);

/* A wait that `waker` ended, or a timer if that is 0, with no time on the run queue. */
void scene_block(struct scene *scene, int64_t from, int64_t to, uint32_t tid, uint32_t waker);

/* Ends the stream, checks what must hold for every trace, and returns how many there are. */
uint32_t scene_finish(struct scene *scene);

#define scene_trace(scene, i) ((const struct trace *)(scene)->traces->pdata[i])
#define root_attrs(trace) (trace_span(trace, 0)->attrs)

/* In microseconds. */
int64_t total_of(const struct trace *trace, enum activity activity);
bool flag_of(const GArray *attrs, const char *key);
/* Each span as "name[start,end]", with its children in braces. Lives as long as the trace. */
const char *outline_of(const struct trace *trace);
