#include "record/decode.h"

#define KNOWN_WAIT_FLAGS (2 * WAIT_AFTER_IO - 1)
#define KNOWN_MESSAGE_FLAGS (2 * MESSAGE_DEDUCED - 1)

static nanos_t checked_time(struct record_cursor *in, uint64_t time)
{
	return time <= RECORDING_MAX_TIME ? time : cursor_reject(in);
}

static nanos_t take_optional_time(struct record_cursor *in, nanos_t now)
{
	uint64_t age = take_u64(in);

	return age ? checked_time(in, now - unzigzag(age - 1)) : 0;
}

static uint32_t take_object_id(const struct record_decoder *decoder, struct record_cursor *in)
{
	uint32_t id = take_number(in, MAX_OBJECTS - 1);

	cursor_require(in, !id || decoder->objects[id]);
	return id;
}

static void take_start(struct record_cursor *in, struct start_event *start)
{
	start->host_name = take_text(in);
	start->description = take_text(in);
	start->mode = take_number(in, MODE_STALLS);
	start->keyed = take_flag(in);
	start->head_start = cursor_has_more(in) ? take_number(in, MAX_AMOUNT) : 0;
	start->threshold = start->head_start ? take_number(in, MAX_AMOUNT) : 0;
}

static void take_tick(struct record_cursor *in, struct tick_event *tick)
{
	tick->wall_time = take_number(in, 2 * RECORDING_MAX_TIME);
	tick->events_lost = take_u64(in);
	tick->bad_reads = take_u64(in);
	tick->stacks_lost = take_u64(in);
	tick->probe_cost = take_number(in, RECORDING_MAX_TIME);
	tick->other_cost = cursor_has_more(in) ? take_number(in, RECORDING_MAX_TIME) : 0;
}

static void take_probe(struct record_decoder *decoder, struct record_cursor *in,
		       struct probe *probe)
{
	probe->id = take_number(in, MAX_PROBES - 1);
	probe->name = take_text(in);
	probe->code_file = take_optional_text(in);
	probe->code_line = take_u32(in);
	probe->timed = take_flag(in);
	probe->n_lines = take_number(in, MAX_PROBE_LINES);
	probe->n_fields = take_number(in, MAX_PROBE_FIELDS);
	probe->lines = decoder->lines;
	probe->fields = decoder->fields;

	struct probe_shape *shape = &decoder->probes[probe->id];

	cursor_require(in, !shape->defined && probe->n_lines);
	*shape = (struct probe_shape){ .n_lines = probe->n_lines, .defined = true };
	for (unsigned i = 0; i < probe->n_lines; i++) {
		decoder->lines[i].role = take_number(in, ROLE_END);

		unsigned flags = take_number(in, 511);

		decoder->lines[i].awaits_end = flags & 1;
		decoder->lines[i].since_arrival = flags & 2;
		decoder->lines[i].until_written = flags & 4;
		decoder->lines[i].kind = flags >> 3 & 3;
		decoder->lines[i].holder_in_request = flags & 32;
		decoder->lines[i].holder_is_session = flags & 64;
		decoder->lines[i].splits_on_change = flags & 128;
		decoder->lines[i].holder_is_timer = flags & 256;
		decoder->lines[i].name = take_optional_text(in);
	}
	for (unsigned i = 0; i < probe->n_fields; i++) {
		struct probe_field *field = &decoder->fields[i];

		field->kind = take_number(in, FIELD_NEXT);
		field->line = take_number(in, probe->n_lines - 1);
		field->name = take_text(in);
		field->text = field_is_template(field->kind) ? take_text(in) : NULL;
		if (field->text)
			continue;
		if (field->kind == FIELD_ATTR || field->kind == FIELD_ROOT_ATTR ||
		    field->kind == FIELD_TRACEPARENT)
			shape->text_fields |= 1ULL << i;
		if (field->kind != FIELD_TRACEPARENT)
			shape->number_fields |= 1ULL << i;
	}
}

static void take_probe_state(const struct record_decoder *decoder, struct record_cursor *in,
			     struct probe_state_event *state)
{
	state->probe = take_u32(in);
	state->active = take_flag(in);
	cursor_require(in, state->probe == ALL_PROBES || (state->probe < MAX_PROBES &&
							  decoder->probes[state->probe].defined));
}

static void take_process(struct record_cursor *in, struct process_event *process)
{
	process->pid = take_u32(in);
	process->parent_pid = take_u32(in);
	process->name = take_text(in);
	process->executable = take_optional_text(in);
	process->service = take_optional_text(in);
	process->instance = take_optional_text(in);
	process->container_id = take_optional_text(in);
	process->by_sockets = cursor_has_more(in) && take_flag(in);
}

static void take_inspection(struct record_cursor *in, struct inspection_event *found)
{
	found->session = take_u64(in);
	found->holder = take_u64(in);
	found->holder_in_transaction = take_flag(in);
	found->statement = take_optional_text(in);
	found->state = take_optional_text(in);
	found->awaited = take_optional_text(in);
}

static void take_thread(struct record_cursor *in, struct thread_event *thread)
{
	thread->pid = take_u32(in);
	thread->creator = take_u32(in);
	thread->tracking = take_number(in, THREAD_TRACED);
	thread->name = take_text(in);
}

static void take_object(struct record_decoder *decoder, struct record_cursor *in,
			struct object *object)
{
	object->id = take_number(in, MAX_OBJECTS - 1);
	object->kind = take_number(in, OBJECT_OTHER);
	object->port = take_number(in, UINT16_MAX);
	object->name = take_text(in);
	object->device = take_optional_text(in);
	object->disks = cursor_has_more(in) ? take_text(in) : NULL;
	cursor_require(in, object->id);
	decoder->objects[object->id] = true;
}

static void take_stack(struct record_decoder *decoder, struct record_cursor *in,
		       struct stack *stack)
{
	stack->id = take_number(in, MAX_STACKS - 1);
	stack->n_frames = take_number(in, MAX_STACK_FRAMES);
	stack->frames = decoder->frames;
	for (unsigned i = 0; i < stack->n_frames; i++) {
		decoder->frames[i].function = take_optional_text(in);
		decoder->frames[i].module = take_optional_text(in);
		decoder->frames[i].offset = take_u64(in);
	}
	stack->state = cursor_has_more(in) ? take_optional_text(in) : NULL;
	stack->role = cursor_has_more(in) ? take_text(in) : NULL;
	cursor_require(in, stack->id);
	decoder->stacks[stack->id] = true;
}

static void take_call(struct record_decoder *decoder, struct record_cursor *in,
		      struct call_event *call)
{
	call->frame = take_word(in);
	call->probe = take_number(in, MAX_PROBES - 1);

	const struct probe_shape *shape = &decoder->probes[call->probe];

	cursor_require(in, shape->defined);
	call->lines = take_number(in, (1U << shape->n_lines) - 1);
	call->exit = take_number(in, EXIT_TAIL_PENDING);
	call->n_values = take_number(in, MAX_PROBE_FIELDS);
	call->values = decoder->values;
	for (struct value *value = decoder->values; value < call->values + call->n_values;
	     value++) {
		value->field = take_number(in, MAX_PROBE_FIELDS - 1);
		value->type = take_number(in, VALUE_TEXT);
		if (value->type == VALUE_TEXT) {
			cursor_require(in, shape->text_fields >> value->field & 1);
			value->text = take_text(in);
		} else {
			cursor_require(in, shape->number_fields >> value->field & 1);
			value->number = take_word(in);
		}
	}
}

static void take_unwind(struct record_cursor *in, struct call_event *call)
{
	*call = (struct call_event){ .frame = take_word(in) };
	call->exit = take_number(in, EXIT_JUMPING);
}

static void take_wait(const struct record_decoder *decoder, struct record_cursor *in,
		      struct wait_event *wait, nanos_t now)
{
	wait->start = checked_time(in, now - unzigzag(take_u64(in)));
	wait->woken = take_optional_time(in, now);
	wait->futex = take_word(in);
	wait->stack_pointer = take_word(in);
	wait->object = take_object_id(decoder, in);
	wait->waker = take_u32(in);
	wait->cpu_holder = take_u32(in);
	wait->syscall = (int16_t)(take_number(in, UINT16_MAX) - 1);
	wait->state = take_number(in, WAIT_UNSEEN);
	wait->wake = take_number(in, WAKE_INTERRUPT);
	wait->flags = take_u64(in) & KNOWN_WAIT_FLAGS;
	wait->lock = cursor_has_more(in) ? take_number(in, LOCK_JOIN) : LOCK_NONE;
	wait->lock_holder = wait->lock ? take_u32(in) : 0;
	wait->reason = wait->cpu_share = wait->cgroup = 0;
	if (!cursor_has_more(in))
		return;
	wait->reason = take_number(in, N_REASONS - 1);
	wait->cpu_share = take_number(in, 100);
	wait->cgroup = take_object_id(decoder, in);
}

static void take_disk(struct record_decoder *decoder, struct record_cursor *in,
		      struct disk_event *disk)
{
	disk->name = take_text(in);
	disk->length = take_number(in, MAX_AMOUNT);
	disk->busy = take_number(in, MAX_AMOUNT);
	disk->latency = take_number(in, MAX_AMOUNT);
	disk->solo_latency = take_number(in, MAX_AMOUNT);
	disk->bytes = take_u64(in);
	disk->bytes_waiting = take_u64(in);
	disk->requests = take_u32(in);
	disk->n_users = take_number(in, MAX_DISK_USERS);
	disk->users = decoder->users;
	for (struct disk_user *user = decoder->users; user < disk->users + disk->n_users; user++) {
		user->pid = take_u32(in);
		user->cgroup = take_object_id(decoder, in);
		user->by_journal = take_flag(in);
		user->bytes = take_u64(in);
		user->requests = take_u64(in);
		user->name = take_text(in);
	}
}

static void take_connection(const struct record_decoder *decoder, struct record_cursor *in,
			    struct connection_event *connection)
{
	connection->outgoing = take_word(in);
	connection->length = take_number(in, MAX_AMOUNT);
	connection->age = take_number(in, MAX_AMOUNT);
	connection->object = take_object_id(decoder, in);
	connection->reason = take_number(in, N_REASONS - 1);
}

static void take_sample(const struct record_decoder *decoder, struct record_cursor *in,
			struct sample_event *sample, nanos_t now)
{
	sample->at = checked_time(in, now - unzigzag(take_u64(in)));
	sample->stack = take_number(in, MAX_STACKS - 1);
	sample->kind = take_number(in, SAMPLE_CPU);
	cursor_require(in, decoder->stacks[sample->stack]);
}

static void take_message(const struct record_decoder *decoder, struct record_cursor *in,
			 struct message_event *message, nanos_t now)
{
	message->outgoing = take_word(in);
	message->incoming = take_word(in);
	message->position = take_u32(in);
	message->length = take_u32(in);
	message->object = take_object_id(decoder, in);
	message->flags = take_u64(in) & KNOWN_MESSAGE_FLAGS;
	message->arrived = cursor_has_more(in) ? take_optional_time(in, now) : 0;
}

/* False for a type that a later release added. */
static bool take_body(struct record_decoder *decoder, struct record_cursor *in, struct event *event)
{
	switch ((enum event_type)event->type) {
	case EVENT_START:
		take_start(in, &event->start);
		return true;
	case EVENT_TICK:
		take_tick(in, &event->tick);
		return true;
	case EVENT_PROBE:
		take_probe(decoder, in, &event->probe);
		return true;
	case EVENT_PROBE_STATE:
		take_probe_state(decoder, in, &event->probe_state);
		return true;
	case EVENT_PROCESS:
		take_process(in, &event->process);
		return true;
	case EVENT_THREAD:
		take_thread(in, &event->thread);
		return true;
	case EVENT_OBJECT:
		take_object(decoder, in, &event->object);
		return true;
	case EVENT_STACK:
		take_stack(decoder, in, &event->stack);
		return true;
	case EVENT_ENTER:
	case EVENT_EXIT:
		take_call(decoder, in, &event->call);
		return true;
	case EVENT_UNWIND:
		take_unwind(in, &event->call);
		return true;
	case EVENT_WAIT:
	case EVENT_OPEN_WAIT:
		take_wait(decoder, in, &event->wait, event->time);
		return true;
	case EVENT_SAMPLE:
		take_sample(decoder, in, &event->sample, event->time);
		return true;
	case EVENT_SEND:
	case EVENT_RECEIVE:
	case EVENT_UNREAD:
		take_message(decoder, in, &event->message, event->time);
		return true;
	case EVENT_DISK:
		take_disk(decoder, in, &event->disk);
		return true;
	case EVENT_INSPECTION:
		take_inspection(in, &event->inspection);
		return true;
	case EVENT_CONNECTION:
		take_connection(decoder, in, &event->connection);
		return true;
	case EVENT_THREAD_EXIT:
	case EVENT_LOSS:
		return true;
	}
	return false;
}

/* Flattened, so that the cursor stays in registers. */
__attribute__((flatten)) enum record_decoded record_decode(struct record_decoder *decoder,
							   struct record_cursor *block)
{
	uint64_t tag = take_u64(block), length = take_u64(block);

	if (block->bad || length > (size_t)(block->end - block->at))
		return DECODED_PART;

	struct record_cursor in = { block->at, block->at + length, false };
	struct event *event = &decoder->event;

	block->at = in.end;
	if (tag == TAG_END)
		return DECODED_END_MARK;
	event->time = decoder->time = checked_time(&in, decoder->time + unzigzag(take_u64(&in)));
	event->tid = take_u32(&in);
	event->type = MIN(tag - TAG_FIRST_EVENT, UINT8_MAX);
	event->source = 0;
	if (!take_body(decoder, &in, event))
		return in.bad ? DECODED_INVALID : DECODED_UNKNOWN;
	cursor_require(&in, decoder->started == (event->type != EVENT_START));
	decoder->started = true;
	return in.bad ? DECODED_INVALID : DECODED_EVENT;
}
