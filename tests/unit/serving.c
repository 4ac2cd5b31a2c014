#include "tests/unit/serving.h"

#include <inttypes.h>

#include "summary/status.h"

static struct event wait_at(uint32_t tid, int64_t from, struct site site)
{
	return (struct event){ .tid = tid,
			       .type = EVENT_OPEN_WAIT,
			       .wait = { at(from), .stack_pointer = scene_frame(site.depth) - 8,
					 .syscall = site.syscall, .state = WAIT_BLOCKED } };
}

void serving_wait(struct scene *scene, int64_t from, int64_t to, uint32_t tid, struct site site)
{
	struct event event = wait_at(tid, from, site);

	event.type = EVENT_WAIT;
	event.wait.woken = at(to);
	event.wait.wake = WAKE_TIMER;
	scene_add(scene, to, event);
}

void serving_hang(struct scene *scene, int64_t from, int64_t now, uint32_t tid, struct site site)
{
	scene_add(scene, now, wait_at(tid, from, site));
}

void serving_stack(struct scene *scene, int64_t from, int64_t now, uint32_t tid,
		   const char *function)
{
	const struct frame frames[] = { { function, "server", 0 }, { "main", "server", 0 } };

	scene_add(scene, now, (struct event){ .type = EVENT_STACK, .stack = { 1, 2, frames } });
	scene_add(scene, now,
		  (struct event){ .tid = tid,
				  .type = EVENT_SAMPLE,
				  .sample = { at(from), 1, SAMPLE_WAIT } });
}

static struct event message(enum event_type type, uint32_t tid, int connection, uint32_t bytes)
{
	return (struct event){ .tid = tid,
			       .type = type,
			       .message = { connection, -connection, .length = bytes,
					    .flags = MESSAGE_SERVER | MESSAGE_DRAINED } };
}

void serving_read(struct scene *scene, int64_t time, uint32_t tid, int connection, int64_t arrived)
{
	struct event event = message(EVENT_RECEIVE, tid, connection, 40);

	event.message.arrived = arrived ? at(arrived) : 0;
	scene_add(scene, time, event);
}

void serving_write(struct scene *scene, int64_t time, uint32_t tid, int connection, uint32_t bytes)
{
	scene_add(scene, time, message(EVENT_SEND, tid, connection, bytes));
}

void serving_set_probe(struct scene *scene, int64_t time, uint32_t probe, bool active)
{
	scene_add(scene, time,
		  (struct event){ .type = EVENT_PROBE_STATE, .probe_state = { probe, active } });
}

uint32_t serving_point(struct scene *scene, const char *name, struct probe_line line,
		       enum field_kind key)
{
	struct probe_field field = { key, 0, "job", NULL };
	struct probe probe = { scene->n_probes++,
			       name,
			       .n_lines = 1,
			       .lines = &line,
			       .n_fields = key != FIELD_ATTR,
			       .fields = &field };

	scene_add(scene, 0, (struct event){ .type = EVENT_PROBE, .probe = probe });
	return probe.id;
}

struct overview *serving_status(struct scene *scene, int64_t time)
{
	struct overview *overview = overview_new();

	scene_add(scene, time, (struct event){ .type = EVENT_SAMPLE });
	status_report(scene->model, overview);
	return overview;
}

char *serving_finish(struct scene *scene)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0, count = scene_finish(scene); i < count; i++) {
		const struct trace *trace = scene_trace(scene, i);
		const struct span *root = trace_span(trace, 0);

		g_string_append_printf(text, "%s%s[%" PRId64 ",%" PRId64 "]%s", i ? " " : "",
				       root->name, (root->start - SCENE_START) / MILLISECOND,
				       (root->end - SCENE_START) / MILLISECOND,
				       trace->cause.incomplete ? "?" : "");
	}
	return g_string_free(text, false);
}
