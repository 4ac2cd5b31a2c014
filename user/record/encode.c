#include "record/encode.h"

static uint8_t *put_numbers(uint8_t *out, const uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		out = put_number(out, numbers[i]);
	return out;
}

#define PUT(out, ...)                                       \
	put_numbers(out, (const uint64_t[]){ __VA_ARGS__ }, \
		    sizeof((const uint64_t[]){ __VA_ARGS__ }) / sizeof(uint64_t))

/* For addresses and hashes, which a varint would only make slower. */
static uint8_t *put_word(uint8_t *out, uint64_t word)
{
	word = GUINT64_TO_LE(word);
	return mempcpy(out, &word, sizeof(word));
}

static uint8_t *put_text(uint8_t *out, const char *text)
{
	out = mempcpy(out, text, strnlen(text, MAX_TEXT_BYTES));
	*out++ = 0;
	return out;
}

static uint8_t *put_optional_text(uint8_t *out, const char *text)
{
	*out++ = text != NULL;
	return text ? put_text(out, text) : out;
}

static uint64_t age(nanos_t then, nanos_t now)
{
	return zigzag((uint64_t)now - then);
}

static uint64_t optional_age(nanos_t then, nanos_t now)
{
	return then ? age(then, now) + 1 : 0;
}

static unsigned line_flags(const struct probe_line *line)
{
	return line->awaits_end | line->since_arrival << 1 | line->until_written << 2 |
	       line->kind << 3 | line->holder_in_request << 5 | line->holder_is_session << 6 |
	       line->splits_on_change << 7 | line->holder_is_timer << 8;
}

static uint8_t *put_probe(uint8_t *out, const struct probe *probe)
{
	out = put_number(out, probe->id);
	out = put_text(out, probe->name);
	out = put_optional_text(out, probe->code_file);
	out = PUT(out, probe->code_line, probe->timed, probe->n_lines, probe->n_fields);
	for (unsigned i = 0; i < probe->n_lines; i++) {
		out = PUT(out, probe->lines[i].role, line_flags(&probe->lines[i]));
		out = put_optional_text(out, probe->lines[i].name);
	}
	for (unsigned i = 0; i < probe->n_fields; i++) {
		out = PUT(out, probe->fields[i].kind, probe->fields[i].line);
		out = put_text(out, probe->fields[i].name);
		if (field_is_template(probe->fields[i].kind))
			out = put_text(out, probe->fields[i].text);
	}
	return out;
}

static uint8_t *put_process(uint8_t *out, const struct process_event *process)
{
	out = PUT(out, process->pid, process->parent_pid);
	out = put_text(out, process->name);
	out = put_optional_text(out, process->executable);
	out = put_optional_text(out, process->service);
	out = put_optional_text(out, process->instance);
	out = put_optional_text(out, process->container_id);
	return process->by_sockets ? put_number(out, true) : out;
}

static uint8_t *put_stack(uint8_t *out, const struct stack *stack)
{
	out = PUT(out, stack->id, stack->n_frames);
	for (unsigned i = 0; i < stack->n_frames; i++) {
		out = put_optional_text(out, stack->frames[i].function);
		out = put_optional_text(out, stack->frames[i].module);
		out = put_number(out, stack->frames[i].offset);
	}
	out = stack->state || stack->role ? put_optional_text(out, stack->state) : out;
	return stack->role ? put_text(out, stack->role) : out;
}

static uint8_t *put_inspection(uint8_t *out, const struct inspection_event *found)
{
	out = PUT(out, found->session, found->holder, found->holder_in_transaction);
	out = put_optional_text(out, found->statement);
	return put_optional_text(put_optional_text(out, found->state), found->awaited);
}

static uint8_t *put_call(uint8_t *out, const struct call_event *call)
{
	out = put_word(out, call->frame);
	out = PUT(out, call->probe, call->lines, call->exit, call->n_values);
	for (unsigned i = 0; i < call->n_values; i++) {
		const struct value *value = &call->values[i];

		out = PUT(out, value->field, value->type);
		out = value->type == VALUE_TEXT ? put_text(out, value->text)
						: put_word(out, value->number);
	}
	return out;
}

static uint8_t *put_wait(uint8_t *out, const struct wait_event *wait, nanos_t now)
{
	out = PUT(out, age(wait->start, now), optional_age(wait->woken, now));
	out = put_word(out, wait->futex);
	out = put_word(out, wait->stack_pointer);
	out = PUT(out, wait->object, wait->waker, wait->cpu_holder, (uint16_t)(wait->syscall + 1),
		  wait->state, wait->wake, wait->flags);
	bool has_reason = wait->reason || wait->cpu_share || wait->cgroup;

	if (wait->lock || has_reason)
		out = wait->lock ? PUT(out, wait->lock, wait->lock_holder) : PUT(out, LOCK_NONE);
	return has_reason ? PUT(out, wait->reason, wait->cpu_share, wait->cgroup) : out;
}

static uint8_t *put_disk(uint8_t *out, const struct disk_event *disk)
{
	out = put_text(out, disk->name);
	out = PUT(out, disk->length, disk->busy, disk->latency, disk->solo_latency, disk->bytes,
		  disk->bytes_waiting, disk->requests, disk->n_users);
	for (const struct disk_user *user = disk->users; user < disk->users + disk->n_users; user++)
		out = put_text(PUT(out, user->pid, user->cgroup, user->by_journal, user->bytes,
				   user->requests),
			       user->name);
	return out;
}

static uint8_t *put_message(uint8_t *out, const struct message_event *message, nanos_t now)
{
	out = put_word(out, message->outgoing);
	out = put_word(out, message->incoming);
	out = PUT(out, message->position, message->length, message->object, message->flags);
	return message->arrived ? put_number(out, optional_age(message->arrived, now)) : out;
}

static uint8_t *put_body(uint8_t *out, const struct event *event)
{
	switch ((enum event_type)event->type) {
	case EVENT_START:
		out = put_text(out, event->start.host_name);
		out = put_text(out, event->start.description);
		out = PUT(out, event->start.mode, event->start.keyed);
		return event->start.head_start
			       ? PUT(out, event->start.head_start, event->start.threshold)
			       : out;
	case EVENT_TICK:
		out = PUT(out, event->tick.wall_time, event->tick.events_lost,
			  event->tick.bad_reads, event->tick.stacks_lost, event->tick.probe_cost);
		return event->tick.other_cost ? PUT(out, event->tick.other_cost) : out;
	case EVENT_PROBE:
		return put_probe(out, &event->probe);
	case EVENT_PROBE_STATE:
		return PUT(out, event->probe_state.probe, event->probe_state.active);
	case EVENT_PROCESS:
		return put_process(out, &event->process);
	case EVENT_THREAD:
		out = PUT(out, event->thread.pid, event->thread.creator, event->thread.tracking);
		return put_text(out, event->thread.name);
	case EVENT_OBJECT:
		out = PUT(out, event->object.id, event->object.kind, event->object.port);
		out = put_text(out, event->object.name);
		out = put_optional_text(out, event->object.device);
		return event->object.disks ? put_text(out, event->object.disks) : out;
	case EVENT_DISK:
		return put_disk(out, &event->disk);
	case EVENT_INSPECTION:
		return put_inspection(out, &event->inspection);
	case EVENT_CONNECTION:
		return PUT(put_word(out, event->connection.outgoing), event->connection.length,
			   event->connection.age, event->connection.object,
			   event->connection.reason);
	case EVENT_STACK:
		return put_stack(out, &event->stack);
	case EVENT_ENTER:
	case EVENT_EXIT:
		return put_call(out, &event->call);
	case EVENT_UNWIND:
		return put_number(put_word(out, event->call.frame), event->call.exit);
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		return put_wait(out, &event->wait, event->time);
	case EVENT_SAMPLE:
		return PUT(out, age(event->sample.at, event->time), event->sample.stack,
			   event->sample.kind);
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_UNREAD:
		return put_message(out, &event->message, event->time);
	case EVENT_THREAD_EXIT:
	case EVENT_LOSS:
		break;
	}
	return out;
}

uint8_t *record_encode(uint8_t *out, const struct event *event, nanos_t previous)
{
	/* Nearly every length takes one byte. The others make room for themselves. */
	uint8_t *length_at = put_number(out, TAG_FIRST_EVENT + event->type), *body = length_at + 1;
	size_t length = put_body(PUT(body, age(previous, event->time), event->tid), event) - body;
	uint8_t prefix[MAX_VARINT_BYTES];
	size_t prefix_length = put_number(prefix, length) - prefix;

	*length_at = prefix[0];
	if (prefix_length > 1) {
		memmove(length_at + prefix_length, body, length);
		memcpy(length_at, prefix, prefix_length);
	}
	return length_at + prefix_length + length;
}

uint8_t *record_encode_end_mark(uint8_t *out)
{
	return PUT(out, TAG_END, 2, 0, 0);
}
