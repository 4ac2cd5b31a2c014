/* Written as it is walked, which is much quicker than building a jansson tree first. */
#include "exporter/otlp/json.h"

#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>

static void write_message(GString *out, const ProtobufCMessage *message);

static int append(const char *text, size_t length, void *out)
{
	g_string_append_len(out, text, length);
	return 0;
}

/* Takes over `value`. */
static void write_scalar(GString *out, json_t *value)
{
	json_dump_callback(value, append, out, JSON_ENCODE_ANY);
	json_decref(value);
}

static void write_text(GString *out, const char *text)
{
	write_scalar(out, json_string_nocheck(text));
}

static void write_key(GString *out, const char *snake_case)
{
	if (out->str[out->len - 1] != '{')
		g_string_append_c(out, ',');
	g_string_append_c(out, '"');
	for (const char *at = snake_case; *at; at++)
		g_string_append_c(out, *at == '_' ? g_ascii_toupper(*++at) : *at);
	g_string_append(out, "\":");
}

static void write_bytes(GString *out, const ProtobufCBinaryData *bytes, bool id)
{
	static const char digits[] = "0123456789abcdef";
	g_autofree char *base64 = id ? NULL : g_base64_encode(bytes->data, bytes->len);

	g_string_append_c(out, '"');
	for (size_t i = 0; id && i < bytes->len; i++) {
		g_string_append_c(out, digits[bytes->data[i] >> 4]);
		g_string_append_c(out, digits[bytes->data[i] & 15]);
	}
	g_string_append(out, base64 ?: "");
	g_string_append_c(out, '"');
}

static void write_double(GString *out, double real)
{
	if (isfinite(real))
		write_scalar(out, json_real(real));
	else
		write_text(out, isnan(real) ? "NaN" : real > 0 ? "Infinity" : "-Infinity");
}

/* Of the types that otlp.proto uses. */
static void write_value(GString *out, const ProtobufCFieldDescriptor *field, const void *member)
{
	char number[24] = "";

	if (field->type == PROTOBUF_C_TYPE_STRING)
		write_text(out, *(const char *const *)member);
	else if (field->type == PROTOBUF_C_TYPE_BYTES)
		write_bytes(out, member, g_str_has_suffix(field->name, "_id"));
	else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		write_message(out, *(const ProtobufCMessage *const *)member);
	else if (field->type == PROTOBUF_C_TYPE_BOOL)
		g_string_append(out, *(const protobuf_c_boolean *)member ? "true" : "false");
	else if (field->type == PROTOBUF_C_TYPE_DOUBLE)
		write_double(out, *(const double *)member);
	else if (field->type == PROTOBUF_C_TYPE_INT64)
		snprintf(number, sizeof(number), "\"%" PRId64 "\"", *(const int64_t *)member);
	else if (field->type == PROTOBUF_C_TYPE_FIXED64)
		snprintf(number, sizeof(number), "\"%" PRIu64 "\"", *(const uint64_t *)member);
	else
		snprintf(number, sizeof(number), "%" PRIu32, *(const uint32_t *)member);
	if (*number)
		g_string_append(out, number);
}

/* Every repeated field of ours holds messages. */
static void write_list(GString *out, const ProtobufCMessage *const *items, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		g_string_append_c(out, i ? ',' : '[');
		write_message(out, items[i]);
	}
	g_string_append_c(out, ']');
}

static bool is_set(const ProtobufCFieldDescriptor *field, const void *member,
		   const void *quantifier)
{
	if (field->label == PROTOBUF_C_LABEL_REPEATED)
		return *(const size_t *)quantifier;
	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
		return *(const uint32_t *)quantifier == field->id;
	switch (field->type) {
	case PROTOBUF_C_TYPE_STRING:
		return *(const char *const *)member && **(const char *const *)member;
	case PROTOBUF_C_TYPE_BYTES:
		return ((const ProtobufCBinaryData *)member)->len;
	case PROTOBUF_C_TYPE_MESSAGE:
		return *(const ProtobufCMessage *const *)member;
	case PROTOBUF_C_TYPE_FIXED64:
		return true;
	default:
		return *(const uint32_t *)member;
	}
}

static void write_message(GString *out, const ProtobufCMessage *message)
{
	g_string_append_c(out, '{');
	for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		const void *member = G_STRUCT_MEMBER_P(message, field->offset);
		const void *quantifier = G_STRUCT_MEMBER_P(message, field->quantifier_offset);

		if (!is_set(field, member, quantifier))
			continue;
		write_key(out, field->name);
		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			write_list(out, *(const ProtobufCMessage *const *const *)member,
				   *(const size_t *)quantifier);
		else
			write_value(out, field, member);
	}
	g_string_append_c(out, '}');
}

GBytes *otlp_json(const ProtobufCMessage *message)
{
	GString *out = g_string_sized_new(4096);

	write_message(out, message);
	return g_string_free_to_bytes(out);
}
