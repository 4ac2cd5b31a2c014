/* dump_events FILE.wspan: one line of JSON for each event, for tests of what capture reports. */
#include <jansson.h>
#include <stdio.h>

#include "record/recording.h"

#define NAME_OF(value, ...) ((const char *[]){ __VA_ARGS__ })[value]
#define NUMBER(value) ((json_int_t)(value))

static json_t *text(const char *bytes)
{
	g_autofree char *valid = bytes ? g_utf8_make_valid(bytes, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

static json_t *call(const struct call_event *call)
{
	json_t *values = json_array();

	for (const struct value *value = call->values; value < call->values + call->n_values;
	     value++)
		json_array_append_new(values, json_pack("[i,o]", value->field,
							value->type == VALUE_TEXT
								? text(value->text)
								: json_integer(value->number)));
	return json_pack("{s:I,s:i,s:i,s:s,s:o}", "frame", NUMBER(call->frame), "probe",
			 call->probe, "lines", call->lines, "exit",
			 NAME_OF(call->exit, "return", "tail", "tail_pending", "thrown", "switched",
				 "resumed"),
			 "values", values);
}

static json_t *wait(const struct wait_event *wait)
{
	return json_pack("{s:I,s:I,s:I,s:i,s:i,s:i,s:i,s:s,s:s,s:i,s:s,s:i}", "start",
			 NUMBER(wait->start), "woken", NUMBER(wait->woken), "futex",
			 NUMBER(wait->futex), "object", wait->object, "waker", wait->waker,
			 "cpu_holder", wait->cpu_holder, "syscall", wait->syscall, "state",
			 NAME_OF(wait->state, "runnable", "blocked", "stopped", "new", "unseen"),
			 "wake",
			 NAME_OF(wait->wake, "none", "task", "kthread", "timer", "block", "network",
				 "interrupt"),
			 "flags", wait->flags, "lock",
			 NAME_OF(wait->lock, "none", "mutex", "rwlock", "pi_futex", "file", "join"),
			 "lock_holder", wait->lock_holder);
}

static json_t *stack(const struct stack *stack)
{
	json_t *functions = json_array();

	for (unsigned i = 0; i < stack->n_frames; i++)
		json_array_append_new(functions, text(stack->frames[i].function));
	return json_pack("{s:i,s:o}", "id", stack->id, "functions", functions);
}

static json_t *object(const struct object *object)
{
	return json_pack(
		"{s:i,s:s,s:o,s:o,s:i}", "id", object->id, "kind",
		NAME_OF(object->kind, "file", "device", "pipe", "tcp", "udp", "unix", "other"),
		"name", text(object->name), "device", text(object->device), "port", object->port);
}

static json_t *message(const struct message_event *message)
{
	return json_pack("{s:I,s:I,s:I,s:i,s:i,s:i,s:I}", "outgoing", NUMBER(message->outgoing),
			 "incoming", NUMBER(message->incoming), "position",
			 NUMBER(message->position), "length", message->length, "object",
			 message->object, "flags", message->flags, "arrived",
			 NUMBER(message->arrived));
}

static json_t *details(const struct event *event)
{
	switch ((enum event_type)event->type) {
	case EVENT_START:
		return json_pack("{s:s}", "mode",
				 NAME_OF(event->start.mode, "roots", "spans", "sockets", "stalls"));
	case EVENT_TICK:
		return json_pack("{s:I,s:I}", "events_lost", NUMBER(event->tick.events_lost),
				 "bad_reads", NUMBER(event->tick.bad_reads));
	case EVENT_PROBE:
		return json_pack("{s:i,s:o}", "id", event->probe.id, "name",
				 text(event->probe.name));
	case EVENT_PROBE_STATE:
		return json_pack("{s:i,s:b}", "probe", event->probe_state.probe, "active",
				 event->probe_state.active);
	case EVENT_PROCESS:
		return json_pack("{s:i,s:i,s:o,s:o}", "pid", event->process.pid, "parent",
				 event->process.parent_pid, "name", text(event->process.name),
				 "executable", text(event->process.executable));
	case EVENT_THREAD:
		return json_pack("{s:i,s:i,s:s,s:o}", "pid", event->thread.pid, "creator",
				 event->thread.creator, "tracking",
				 NAME_OF(event->thread.tracking, "named", "followed", "traced"),
				 "name", text(event->thread.name));
	case EVENT_OBJECT:
		return object(&event->object);
	case EVENT_STACK:
		return stack(&event->stack);
	case EVENT_ENTER:
	case EVENT_EXIT:
	case EVENT_UNWIND:
		return call(&event->call);
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		return wait(&event->wait);
	case EVENT_SAMPLE:
		return json_pack("{s:I,s:i,s:s}", "at", NUMBER(event->sample.at), "stack",
				 event->sample.stack, "kind",
				 NAME_OF(event->sample.kind, "wait", "waker", "cpu"));
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_UNREAD:
		return message(&event->message);
	case EVENT_DISK:
		return json_pack("{s:o,s:I,s:I,s:I,s:I,s:i}", "name", text(event->disk.name),
				 "length", NUMBER(event->disk.length), "busy",
				 NUMBER(event->disk.busy), "latency", NUMBER(event->disk.latency),
				 "bytes", NUMBER(event->disk.bytes), "requests",
				 event->disk.requests);
	case EVENT_INSPECTION:
		return json_pack("{s:b,s:I,s:I,s:o,s:o}", "in_transaction",
				 event->inspection.holder_in_transaction, "session",
				 NUMBER(event->inspection.session), "holder",
				 NUMBER(event->inspection.holder), "statement",
				 text(event->inspection.statement), "state",
				 text(event->inspection.state));
	case EVENT_CONNECTION:
		return json_pack("{s:i,s:I,s:I}", "reason", event->connection.reason, "length",
				 NUMBER(event->connection.length), "age",
				 NUMBER(event->connection.age));
	case EVENT_THREAD_EXIT:
	case EVENT_LOSS:
		break;
	}
	return json_object();
}

static void dump(const struct event *event)
{
	json_t *line = details(event);

	json_object_update_new(
		line,
		json_pack("{s:I,s:i,s:s}", "time", NUMBER(event->time), "tid", event->tid, "type",
			  NAME_OF(event->type, "start", "tick", "probe", "probe_state", "process",
				  "thread", "thread_exit", "object", "stack", "enter", "exit",
				  "unwind", "wait", "open_wait", "sample", "send", "receive",
				  "loss", "unread", "disk", "inspection", "connection")));
	json_dumpf(line, stdout, JSON_COMPACT);
	putchar('\n');
	json_decref(line);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(Recording) recording = recording_open(argc > 1 ? argv[1] : "", &error);

	for (const struct event *event; recording && (event = recording_next(recording, &error));)
		dump(event);
	if (error)
		fprintf(stderr, "dump_events: %s\n", error->message);
	return error != NULL;
}
