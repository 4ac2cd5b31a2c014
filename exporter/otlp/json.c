#include "exporter/otlp/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <string.h>

#define MAX_FIELD_NAME 32

static json_t *message_json(const ProtobufCMessage *message);

static const char *camel_case(const char *name, char buffer[MAX_FIELD_NAME])
{
	char *out = buffer;

	for (; *name; name++)
		*out++ = *name == '_' ? g_ascii_toupper(*++name) : *name;
	*out = '\0';
	return buffer;
}

static json_t *bytes_json(const ProtobufCBinaryData *bytes, bool id)
{
	if (!id) {
		g_autofree char *base64 = g_base64_encode(bytes->data, bytes->len);

		return json_string(base64);
	}
	char hex[32];
	size_t digits = MIN(2 * bytes->len, sizeof(hex));

	for (size_t i = 0; i < digits; i++)
		hex[i] = "0123456789abcdef"[bytes->data[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return json_stringn(hex, digits);
}

static json_t *double_json(double real)
{
	if (isfinite(real))
		return json_real(real);
	return json_string(isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
}

/* A single field's value, of the types that otlp.proto uses. NULL for a default unless `chosen`. */
static json_t *field_json(const ProtobufCFieldDescriptor *field, const void *member, bool chosen)
{
	const char *const *text = member;
	const ProtobufCBinaryData *bytes = member;
	const ProtobufCMessage *const *message = member;

	switch (field->type) {
	case PROTOBUF_C_TYPE_STRING:
		return *text && (chosen || **text) ? json_string(*text) : NULL;
	case PROTOBUF_C_TYPE_BYTES:
		return chosen || bytes->len
			       ? bytes_json(bytes, g_str_has_suffix(field->name, "_id"))
			       : NULL;
	case PROTOBUF_C_TYPE_MESSAGE:
		return *message ? message_json(*message) : NULL;
	case PROTOBUF_C_TYPE_BOOL:
		return json_boolean(*(const protobuf_c_boolean *)member);
	case PROTOBUF_C_TYPE_DOUBLE:
		return double_json(*(const double *)member);
	case PROTOBUF_C_TYPE_INT64:
		return json_sprintf("%" PRId64, *(const int64_t *)member);
	case PROTOBUF_C_TYPE_FIXED64:
		return json_sprintf("%" PRIu64, *(const uint64_t *)member);
	default:
		return *(const uint32_t *)member ? json_integer(*(const uint32_t *)member) : NULL;
	}
}

/* Every repeated field of ours holds messages. */
static json_t *list_json(const ProtobufCMessage *const *items, size_t count)
{
	json_t *array = count ? json_array() : NULL;

	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, message_json(items[i]));
	return array;
}

static json_t *message_json(const ProtobufCMessage *message)
{
	json_t *object = json_object();

	for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		const void *member = G_STRUCT_MEMBER_P(message, field->offset);
		const void *quantifier = G_STRUCT_MEMBER_P(message, field->quantifier_offset);
		bool oneof = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
		char name[MAX_FIELD_NAME];
		json_t *value = NULL;

		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			value = list_json(*(const ProtobufCMessage *const *const *)member,
					  *(const size_t *)quantifier);
		else if (!oneof || *(const uint32_t *)quantifier == field->id)
			value = field_json(field, member, oneof);
		if (value)
			json_object_set_new_nocheck(object, camel_case(field->name, name), value);
	}
	return object;
}

GBytes *otlp_json(const ProtobufCMessage *message)
{
	json_auto_t *document = message_json(message);
	char *text = json_dumps(document, JSON_COMPACT);

	return g_bytes_new_with_free_func(text, strlen(text), free, text);
}
