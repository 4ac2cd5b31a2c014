#include "recordings.h"

#include <inttypes.h>

static const struct probe_line lines[] = {
	{ ROLE_ROOT, true, .name = "request" },
	{ .role = ROLE_END },
};
static const struct probe_field fields[] = { { FIELD_ATTR, 0, "size", NULL },
					     { FIELD_TO, 1, "job", NULL } };
static const struct value values[] = {
	{ 0, VALUE_TEXT, .text = "\xff not UTF-8" },
	{ 1, VALUE_NUMBER, .number = UINT64_MAX },
};
static const struct frame frames[] = { { "schedule", NULL, 0 }, { NULL, "libc.so.6", 0x1234 } };

static const struct event events[] = {
	{ 1000, 0, EVENT_START, .start = { "host", "server (7)", MODE_SPANS, true } },
	{ 1000, 0, EVENT_TICK, .tick = { 1800000000 * SECOND, 1, 2, 3, 4 } },
	{ 1001, 0, EVENT_PROBE,
	  .probe = { 0, "submit", "server.c", 12, true, 2, 2, lines, fields } },
	{ 1002, 0, EVENT_PROBE_STATE, .probe_state = { ALL_PROBES, true } },
	{ 1003, 0, EVENT_PROCESS,
	  .process = { 7, 1, "server", "/bin/server", NULL, "osd.1", "", false } },
	{ 1004, 8, EVENT_THREAD, .thread = { 7, 9, THREAD_TRACED, "worker" } },
	{ 1005, 0, EVENT_OBJECT, .object = { MAX_OBJECTS - 1, OBJECT_TCP, "::1", "vda", 65535 } },
	{ 1006, 0, EVENT_STACK, .stack = { 5, 2, frames } },
	{ 2000, 8, EVENT_ENTER, .call = { 0x7ffc00001000, 0, 3, EXIT_RETURN, 2, values } },
	{ 1900, 8, EVENT_OPEN_WAIT, .wait = { .syscall = NO_SYSCALL, .flags = WAIT_START_UNSEEN } },
	{ 5 * SECOND, 8, EVENT_WAIT,
	  .wait = { 2100, 2050, 0x1000, 0x2000, MAX_OBJECTS - 1, 9, 10, 202, WAIT_BLOCKED,
		    WAKE_TASK, WAIT_IOWAIT | WAIT_END_UNSEEN } },
	{ 5 * SECOND, 8, EVENT_SAMPLE, .sample = { 5 * SECOND + 1, 5, SAMPLE_WAKER } },
	{ 6 * SECOND, 8, EVENT_SEND,
	  .message = { 1, UINT64_MAX, UINT32_MAX, 300, 0, MESSAGE_EARLY } },
	{ 6 * SECOND, 8, EVENT_RECEIVE,
	  .message = { 2, 3, 4, 0, MAX_OBJECTS - 1, MESSAGE_SERVER } },
	{ 7 * SECOND, 8, EVENT_EXIT,
	  .call = { 0x7ffc00001000, 0, 0, EXIT_TAIL_PENDING, 1, values } },
	{ 7 * SECOND, 8, EVENT_UNWIND, .call = { .frame = 0x7ffc00002000, .exit = EXIT_THROWN } },
	{ .time = 8 * SECOND, .tid = 8, .type = EVENT_LOSS },
	{ .time = 8 * SECOND, .tid = UINT32_MAX, .type = EVENT_THREAD_EXIT },
};

static const struct disk_user disk_users[] = { { 7, 1, "rsync", true, UINT64_MAX, 3 } };

static const struct event added_in_version_2[] = {
	{ 9 * SECOND, 8, EVENT_WAIT,
	  .wait = { .start = 8 * SECOND,
		    .flags = WAIT_SIGNALLED,
		    .lock = LOCK_JOIN,
		    .lock_holder = UINT32_MAX } },
	{ 9 * SECOND, 8, EVENT_RECEIVE, .message = { 2, 3, 4, 5, .arrived = 9 * SECOND } },
	{ 9 * SECOND, 8, EVENT_UNREAD,
	  .message = { 2, 3, 4, 5, MAX_OBJECTS - 1, MESSAGE_UNACCEPTED, SECOND } },
	{ 9 * SECOND, 0, EVENT_OBJECT,
	  .object = { 1, OBJECT_FILE, "/db/log", "dm-0", 0, "sda sdb" } },
	{ 9 * SECOND, 8, EVENT_WAIT,
	  .wait = { .start = 8 * SECOND,
		    .flags = WAIT_AFTER_IO,
		    .reason = REASON_PROBE,
		    .cpu_share = 100,
		    .cgroup = 1 } },
	{ 9 * SECOND, 0, EVENT_DISK, .disk = { 1, 2, 3, 4, 5, 6, 7, 1, "sda", disk_users } },
	{ 9 * SECOND, 8, EVENT_CONNECTION, .connection = { 1, 2, UINT64_MAX, 1, REASON_NAGLE } },
	{ 9 * SECOND, 8, EVENT_INSPECTION,
	  .inspection = { 1, "SELECT ?", NULL, UINT64_MAX, true, "standby" } },
	{ 9 * SECOND, 0, EVENT_STACK, .stack = { 6, 2, frames, NULL, "walsender" } },
	{ 9 * SECOND, 0, EVENT_PROCESS, .process = { 9, 1, "pooler", .by_sockets = true } },
};

void sample_stream_v1(event_fn *deliver, void *context)
{
	for (unsigned i = 0; i < G_N_ELEMENTS(events); i++)
		deliver(&events[i], context);
}

void sample_stream(event_fn *deliver, void *context)
{
	sample_stream_v1(deliver, context);
	for (unsigned i = 0; i < G_N_ELEMENTS(added_in_version_2); i++)
		deliver(&added_in_version_2[i], context);
}

static void add_numbers(GString *text, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, " %" PRIu64, numbers[i]);
}

static void add_texts(GString *text, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		g_string_append_printf(text, " <%s>", texts[i] ?: "(none)");
}

#define LIST(type, ...) (type[]){ __VA_ARGS__ }, G_N_ELEMENTS(((type[]){ __VA_ARGS__ }))
#define NUMBERS(...) add_numbers(text, LIST(uint64_t, __VA_ARGS__))
#define TEXTS(...) add_texts(text, LIST(const char *, __VA_ARGS__))

static void describe_probe(const struct probe *probe, GString *text)
{
	NUMBERS(probe->id, probe->code_line, probe->timed);
	TEXTS(probe->name, probe->code_file);
	for (unsigned i = 0; i < probe->n_lines; i++) {
		NUMBERS(probe->lines[i].role, probe->lines[i].awaits_end, probe->lines[i].kind,
			probe->lines[i].since_arrival, probe->lines[i].until_written);
		TEXTS(probe->lines[i].name);
	}
	for (unsigned i = 0; i < probe->n_fields; i++) {
		NUMBERS(probe->fields[i].kind, probe->fields[i].line);
		TEXTS(probe->fields[i].name);
	}
}

static void describe_call(const struct call_event *call, GString *text)
{
	NUMBERS(call->frame, call->probe, call->lines, call->exit);
	for (unsigned i = 0; i < call->n_values; i++) {
		NUMBERS(call->values[i].field);
		if (call->values[i].type == VALUE_TEXT)
			TEXTS(call->values[i].text);
		else
			NUMBERS(call->values[i].number);
	}
}

void describe_event(const struct event *e, void *text)
{
	NUMBERS(e->type, e->time, e->tid);
	switch ((enum event_type)e->type) {
	case EVENT_START:
		NUMBERS(e->start.mode, e->start.keyed);
		TEXTS(e->start.host_name, e->start.description);
		break;
	case EVENT_TICK:
		NUMBERS(e->tick.wall_time, e->tick.events_lost, e->tick.bad_reads,
			e->tick.stacks_lost, e->tick.probe_cost);
		break;
	case EVENT_PROBE:
		describe_probe(&e->probe, text);
		break;
	case EVENT_PROBE_STATE:
		NUMBERS(e->probe_state.probe, e->probe_state.active);
		break;
	case EVENT_PROCESS:
		NUMBERS(e->process.pid, e->process.parent_pid, e->process.by_sockets);
		TEXTS(e->process.name, e->process.executable, e->process.service,
		      e->process.instance, e->process.container_id);
		break;
	case EVENT_THREAD:
		NUMBERS(e->thread.pid, e->thread.creator, e->thread.tracking);
		TEXTS(e->thread.name);
		break;
	case EVENT_OBJECT:
		NUMBERS(e->object.id, e->object.kind, e->object.port);
		TEXTS(e->object.name, e->object.device, e->object.disks);
		break;
	case EVENT_STACK:
		NUMBERS(e->stack.id);
		TEXTS(e->stack.state, e->stack.role);
		for (unsigned i = 0; i < e->stack.n_frames; i++) {
			NUMBERS(e->stack.frames[i].offset);
			TEXTS(e->stack.frames[i].function, e->stack.frames[i].module);
		}
		break;
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_UNWIND:
		describe_call(&e->call, text);
		break;
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		NUMBERS(e->wait.start, e->wait.woken, e->wait.futex, e->wait.stack_pointer,
			e->wait.object, e->wait.waker, e->wait.cpu_holder, e->wait.syscall,
			e->wait.state, e->wait.wake, e->wait.flags, e->wait.lock,
			e->wait.lock_holder, e->wait.reason, e->wait.cpu_share, e->wait.cgroup);
		break;
	case EVENT_DISK:
		NUMBERS(e->disk.length, e->disk.busy, e->disk.latency, e->disk.solo_latency,
			e->disk.bytes, e->disk.bytes_waiting, e->disk.requests);
		TEXTS(e->disk.name);
		for (const struct disk_user *u = e->disk.users; u < e->disk.users + e->disk.n_users;
		     u++) {
			NUMBERS(u->pid, u->cgroup, u->by_journal, u->bytes, u->requests);
			TEXTS(u->name);
		}
		break;
	case EVENT_INSPECTION:
		NUMBERS(e->inspection.session, e->inspection.holder,
			e->inspection.holder_in_transaction);
		TEXTS(e->inspection.statement, e->inspection.state, e->inspection.awaited);
		break;
	case EVENT_CONNECTION:
		NUMBERS(e->connection.length, e->connection.age, e->connection.outgoing,
			e->connection.object, e->connection.reason);
		break;
	case EVENT_SAMPLE:
		NUMBERS(e->sample.at, e->sample.stack, e->sample.kind);
		break;
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_UNREAD:
		NUMBERS(e->message.outgoing, e->message.incoming, e->message.position,
			e->message.length, e->message.object, e->message.flags, e->message.arrived);
		break;
	case EVENT_THREAD_EXIT:
	case EVENT_LOSS:
		break;
	}
	g_string_append_c(text, '\n');
}
