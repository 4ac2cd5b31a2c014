#include "drain/decode.h"

#include "base/pool.h"
#include "model/ids.h"

void decode_new_probes(struct decoder *decoder)
{
	while (decoder->n_probes < decoder->with.hooks->n_probes)
		stream_define(&decoder->stream,
			      &(struct event){
				      .type = EVENT_PROBE,
				      .probe = *decoder->with.hooks->probes[decoder->n_probes++] });
}

void decode_text(struct thread_entry *thread, const struct text_record *record)
{
	value_list_add(&thread->values, (struct value){ record->field, VALUE_TEXT,
							.text = pool_copy_text(record->text) });
}

/* The text may be a statement with sqlcommenter's comment in it, of which nothing else may stay. */
static bool finish_traceparent(char *text)
{
	static const char key[] = "traceparent='";
	const char *found = g_strrstr(text, key), *start = found ? found + strlen(key) : text;
	size_t length = found ? strcspn(start, "'") : strlen(start);

	memmove(text, start, length);
	text[length] = 0;
	return ids_parse_traceparent(text, (uint64_t[2]){ 0 }, &(uint64_t){ 0 });
}

/* False if it turns out to have no value. */
static bool finish_value(struct decoder *decoder, struct thread_entry *thread, struct value *value,
			 const struct spec_field *field)
{
	if (field->kind == FIELD_INSPECT) {
		decode_inspect_later(decoder, thread, field, value->number, decoder->last_time);
		return false;
	}
	if (field->kind == FIELD_TRACEPARENT && value->type == VALUE_TEXT &&
	    !finish_traceparent((char *)value->text)) {
		pool_give_text(value->text);
		return false;
	}
	if (field->n_exprs && field->exprs[0].base == BASE_INSTANCE)
		return thread_table_instance(&decoder->threads, thread->pid, &value->number);
	if (value->type == VALUE_TEXT) {
		finish_text(field, (char *)value->text);
		return true;
	}

	const char *name = field_number_name(field, value->number);

	if (name)
		*value = (struct value){ value->field, VALUE_TEXT, .text = pool_copy_text(name) };
	return true;
}

/* Holds the event with the values that have come for it. */
static void hold_call(struct decoder *decoder, struct thread_entry *thread, const struct hook *hook,
		      struct event *event)
{
	struct value_list *list = g_steal_pointer(&thread->values);

	if (list) {
		value_list_limit(list, hook->probe->n_fields);
		unsigned kept = 0;

		for (struct value *value = list->values; value < list->values + list->count;
		     value++) {
			/* A long text's end counts only if its start had nothing. */
			if (kept && list->values[kept - 1].field == value->field &&
			    value->type == VALUE_TEXT)
				pool_give_text(value->text);
			else if (finish_value(decoder, thread, value, hook->fields[value->field]))
				list->values[kept++] = *value;
		}
		list->count = kept;
		event->call.n_values = list->count;
		event->call.values = list->values;
	}
	reorder_push(&decoder->stream.order, event, list, value_list_free);
}

/* The function's end is where the one that it jumped to returns, if a probe is there. */
static enum exit_kind tail_exit(struct decoder *decoder, const struct thread_entry *thread,
				const struct hook *hook, const struct call_record *record)
{
	uint64_t address = record->tail.return_address - record->tail.bias;
	enum return_watch watch =
		hooks_watch_return(decoder->with.hooks, hook, address, record->head.time);

	if (watch == RETURN_WANTED)
		decoder->with.send_task(
			(struct probe_task){
				.kind = TASK_RETURN,
				.pid = thread->pid,
				.callee = hook->file_id,
				.return_address = record->tail.return_address,
				.bias = record->tail.bias,
			},
			decoder->with.context);
	return watch == RETURN_PROBED ? EXIT_TAIL_PENDING : EXIT_TAIL;
}

/* A function that the compiler split in two is entered twice by one call. */
static bool continues_a_call(struct thread_entry *thread, const struct hook *hook, bool enters)
{
	const struct hook *head = thread->just_entered;

	thread->just_entered = enters ? hook : NULL;
	return enters && head && hook_continues(hook, head);
}

/* A helper that tells of two places has a record for each, and one of them is an entry. */
static enum exit_kind helper_exit(enum rule_exit exit, bool is_entry)
{
	if (exit == RULE_RETURNED)
		return EXIT_RETURN;
	if (exit == RULE_SWAPS_CONTEXT || exit == RULE_JUMPS_CONTEXT)
		return is_entry ? EXIT_RESUMED : EXIT_SWITCHED;
	return is_entry ? EXIT_JUMPING : EXIT_THROWN;
}

void decode_call(struct decoder *decoder, struct thread_entry *thread,
		 const struct call_record *record)
{
	for (unsigned i = 0; i < record->n_values; i++)
		value_list_add(&thread->values,
			       (struct value){ record->values[i].field, VALUE_NUMBER,
					       .number = record->values[i].number });
	if (record->head.type == RECORD_VALUES)
		return;

	const struct hook *hook = decoder->with.hooks->sites[record->site].hook;
	enum rule_exit exit = decoder->with.hooks->sites[record->site].rule.exit;
	struct event event = {
		.time = record->head.time,
		.tid = thread->tid,
		.type = record->head.type == RECORD_ENTER ? EVENT_ENTER : EVENT_EXIT,
		.call.frame = record->frame,
	};

	if (!hook->probe) {
		event.call.exit = helper_exit(exit, event.type == EVENT_ENTER);
		event.type = EVENT_UNWIND;
		stream_hold(&decoder->stream, &event);
		return;
	}
	if (continues_a_call(thread, hook, event.type == EVENT_ENTER)) {
		g_clear_pointer(&thread->values, value_list_free);
		return;
	}
	/* Its wait is over; but a long one may be made of several calls. */
	if (thread->inspection &&
	    (hook->is_essential || (event.type == EVENT_EXIT && !thread->inspection->is_submitted)))
		g_clear_pointer(&thread->inspection, job_unref);
	event.call.probe = hook->probe->id;
	if ((int)event.call.probe >= decoder->n_probes)
		decode_new_probes(decoder);
	if (event.type == EVENT_ENTER)
		event.call.lines = record->lines;
	else if (exit == RULE_TAIL)
		event.call.exit = tail_exit(decoder, thread, hook, record);
	hold_call(decoder, thread, hook, &event);
}
