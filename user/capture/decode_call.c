#include "capture/decode.h"

/* Each is remembered, and the target chooses them. */
#define MAX_RETURNS_ASKED 4096

void decode_new_probes(struct decoder *decoder)
{
	while (decoder->n_probes < g_atomic_int_get(&decoder->hooks->n_probes))
		stream_define(
			decoder->stream,
			&(struct event){ .type = EVENT_PROBE,
					 .probe = *decoder->hooks->probes[decoder->n_probes++] });
}

static void clear_value(void *data)
{
	struct value *value = data;

	if (value->type == VALUE_TEXT)
		g_free((char *)value->text);
}

static void gather(struct member *member, struct value value)
{
	if (!member->values) {
		member->values = g_array_sized_new(false, false, sizeof(value), K_VALUES);
		g_array_set_clear_func(member->values, clear_value);
	}
	g_array_append_val(member->values, value);
}

void decode_text(struct member *member, const struct text_record *record)
{
	gather(member, (struct value){ record->field, VALUE_TEXT,
				       .text = g_strndup(record->text, K_TEXT_SIZE) });
}

static void finish_value(struct value *value, const struct spec_field *field)
{
	if (value->type == VALUE_TEXT) {
		field_redact(field, (char *)value->text);
		return;
	}

	const char *name =
		field->kind == FIELD_ATTR ? field_number_name(field, value->number) : NULL;

	if (name)
		*value = (struct value){ value->field, VALUE_TEXT, .text = g_strdup(name) };
}

/* Holds the event with the values that have been gathered for it. */
static void hold_call(struct decoder *decoder, struct member *member, const struct hook *hook,
		      struct event *event)
{
	GArray *values = g_steal_pointer(&member->values);

	if (values) {
		for (unsigned i = values->len; i--;) {
			struct value *value = &g_array_index(values, struct value, i);

			if (value->field < hook->probe->n_fields)
				finish_value(value, hook->fields[value->field]);
			else
				g_array_remove_index(values, i);
		}
		event->call.n_values = values->len;
		event->call.values = (struct value *)values->data;
	}
	order_push(&decoder->stream->order, event, values, (GDestroyNotify)g_array_unref);
}

/* The function's end is where the one that it jumped to returns, if a probe is there. */
static enum exit_kind tail_exit(struct decoder *decoder, const struct member *member,
				const struct hook *hook, const struct call_record *record)
{
	uint64_t address = record->tail.return_address - record->tail.bias;
	struct hook *helper;

	if (hooks_find_return(decoder->hooks, hook->binary, address, &helper))
		return helper && !helper->is_removed &&
				       helper->attached_at < (nanos_t)record->head.time
			       ? EXIT_TAIL_PENDING
			       : EXIT_TAIL;
	if (!hook->follows_tails || decoder->n_returns_asked == MAX_RETURNS_ASKED)
		return EXIT_TAIL;
	decoder->n_returns_asked++;
	hooks_note_return(decoder->hooks, hook->binary, address, NULL);
	follower_send(decoder->follower, (struct follower_errand){
						 .kind = ERRAND_RETURN,
						 .pid = member->pid,
						 .callee = hook->binary,
						 .return_address = record->tail.return_address,
						 .bias = record->tail.bias,
					 });
	return EXIT_TAIL;
}

/* A function that the compiler split in two is entered twice by one call. */
static bool continues_a_call(struct member *member, const struct hook *hook, bool enters)
{
	const struct function *head = member->just_entered;

	member->just_entered = enters ? hook->function : NULL;
	return enters && head && hook->is_clone && function_continues(hook->function, head);
}

void decode_call(struct decoder *decoder, struct member *member, const struct call_record *record)
{
	for (unsigned i = 0; i < record->n_values; i++)
		gather(member, (struct value){ record->values[i].field, VALUE_NUMBER,
					       .number = record->values[i].number });
	if (record->head.type == RECORD_VALUES)
		return;

	const struct hook *hook = decoder->hooks->places[record->site].hook;
	enum rule_exit exit = decoder->hooks->kernel->rules[record->site].exit;
	struct event event = {
		.time = record->head.time,
		.tid = member->tid,
		.type = record->head.type == RECORD_ENTER ? EVENT_ENTER : EVENT_EXIT,
		.call.frame = record->frame,
	};

	if (!hook->probe) {
		event.type = EVENT_UNWIND;
		event.call.exit = exit == RULE_RETURNED   ? EXIT_RETURN
				  : exit == RULE_SWITCHES ? EXIT_SWITCHED
							  : EXIT_THROWN;
		stream_hold(decoder->stream, &event);
		return;
	}
	if (continues_a_call(member, hook, event.type == EVENT_ENTER)) {
		g_clear_pointer(&member->values, g_array_unref);
		return;
	}
	event.call.probe = hook->probe->id;
	if ((int)event.call.probe >= decoder->n_probes)
		decode_new_probes(decoder);
	if (event.type == EVENT_ENTER)
		event.call.lines = record->lines;
	else if (exit == RULE_TAIL)
		event.call.exit = tail_exit(decoder, member, hook, record);
	hold_call(decoder, member, hook, &event);
}
