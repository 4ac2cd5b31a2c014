#include "model/ids.h"

#include <string.h>

static bool read_hex(const char *text, int digits, uint64_t *number)
{
	*number = 0;
	for (int i = 0; i < digits; i++) {
		if (!g_ascii_isxdigit(text[i]) || g_ascii_isupper(text[i]))
			return false;
		*number = *number << 4 | g_ascii_xdigit_value(text[i]);
	}
	return true;
}

bool ids_parse_traceparent(const char *text, uint64_t trace_id[2], uint64_t *parent)
{
	uint64_t version, high, low, span, flags;

	if (strnlen(text, 55) < 55 || text[2] != '-' || text[35] != '-' || text[52] != '-')
		return false;
	if (!read_hex(text, 2, &version) || !read_hex(text + 3, 16, &high) ||
	    !read_hex(text + 19, 16, &low) || !read_hex(text + 36, 16, &span) ||
	    !read_hex(text + 53, 2, &flags))
		return false;
	/* Later versions may add fields. */
	if (version == 0xff || (text[55] && (!version || text[55] != '-')) || !(high | low) ||
	    !span)
		return false;
	trace_id[0] = high;
	trace_id[1] = low;
	*parent = span;
	return true;
}

void ids_take(struct request *request, const struct probe *probe, const struct call_event *event)
{
	for (int i = 0; i < event->n_values; i++) {
		const struct value *value = &event->values[i];

		if (value->field >= probe->n_fields ||
		    probe->fields[value->field].kind < FIELD_TRACE ||
		    probe->fields[value->field].kind > FIELD_TRACEPARENT)
			continue;
		enum field_kind kind = probe->fields[value->field].kind;
		bool text = value->type == VALUE_TEXT;
		uint64_t hash = text ? hash_text(0, value->text) : value->number;

		if (kind == FIELD_ID) {
			request->has_id = true;
			request->id = hash;
		} else if (kind == FIELD_PARENT) {
			request->has_parent = true;
			request->parent_id = hash;
		} else if (kind == FIELD_TRACE && !request->outside_parent) {
			request->trace_id[0] = hash_mix(hash, 1);
			request->trace_id[1] = hash_mix(hash, 2);
		} else if (kind == FIELD_TRACEPARENT && text) {
			ids_parse_traceparent(value->text, request->trace_id,
					      &request->outside_parent);
		}
	}
}

uint64_t ids_span_id(const struct request *outermost, uint64_t list_hash)
{
	return hash_mix(hash_mix(outermost->trace_id[0], outermost->trace_id[1]), list_hash) ?: 1;
}
