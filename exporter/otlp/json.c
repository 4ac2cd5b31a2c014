/*
 * Written as it is walked, which is much quicker than building a jansson tree first. A trace has
 * thousands of short pieces, so no piece of the usual kinds costs a call into a library.
 */
#include "exporter/otlp/json.h"

#include <jansson.h>
#include <math.h>
#include <otlp.pb-c.h>
#include <stdbool.h>
#include <string.h>

static void write_message(GString *out, const ProtobufCMessage *message);

/* Where the next `size` bytes go. Unlike GString's own functions, it adds no NUL. */
static inline char *extend(GString *out, size_t size)
{
	if (G_UNLIKELY(out->len + size >= out->allocated_len))
		g_string_set_size(out, out->len + size);
	else
		out->len += size;
	return out->str + out->len - size;
}

static inline void put(GString *out, const char *text, size_t length)
{
	memcpy(extend(out, length), text, length);
}

#define put_literal(out, text) put(out, "" text, sizeof(text) - 1)

static int put_dumped(const char *text, size_t length, void *out)
{
	put(out, text, length);
	return 0;
}

/* Takes over `value`. ASCII only: a name's C1 controls must not reach a terminal. */
static void write_scalar(GString *out, json_t *value)
{
	json_dump_callback(value, put_dumped, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	json_decref(value);
}

static void write_text(GString *out, const char *text)
{
	static const bool plain[256] = { [' ' ... '!'] = true,
					 ['#' ... '['] = true,
					 [']' ... '~'] = true };
	size_t length = 0;

	while (plain[(uint8_t)text[length]])
		length++;
	if (text[length]) {
		write_scalar(out, json_string_nocheck(text));
		return;
	}
	char *quoted = extend(out, length + 2);

	quoted[0] = quoted[length + 1] = '"';
	memcpy(quoted + 1, text, length);
}

static void write_key(GString *out, const char *snake_case)
{
	char *at = extend(out, strlen(snake_case) + 1);

	*at++ = '"';
	for (const char *from = snake_case; *from; from++)
		*at++ = *from == '_' ? *++from - 'a' + 'A' : *from;
	out->len = at - out->str;
	put_literal(out, "\":");
}

static void write_id(GString *out, const ProtobufCBinaryData *id)
{
	static const char digits[] = "0123456789abcdef";
	char *at = extend(out, 2 * id->len + 2);

	*at++ = '"';
	for (size_t i = 0; i < id->len; i++) {
		*at++ = digits[id->data[i] >> 4];
		*at++ = digits[id->data[i] & 15];
	}
	*at = '"';
}

static void write_bytes(GString *out, const ProtobufCBinaryData *bytes)
{
	g_autofree char *base64 = g_base64_encode(bytes->data, bytes->len);

	write_text(out, base64);
}

static void write_digits(GString *out, uint64_t number)
{
	char digits[20], *end = digits + sizeof(digits), *at = end;

	do
		*--at = '0' + number % 10;
	while (number /= 10);
	put(out, at, end - at);
}

/* In quotes, since many readers of JSON hold a number in 53 bits. */
static void write_wide(GString *out, uint64_t bits, bool is_signed)
{
	bool negative = is_signed && (int64_t)bits < 0;

	put_literal(out, "\"");
	if (negative)
		put_literal(out, "-");
	write_digits(out, negative ? -bits : bits);
	put_literal(out, "\"");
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
	if (field->type == PROTOBUF_C_TYPE_STRING)
		write_text(out, *(const char *const *)member);
	else if (field->type == PROTOBUF_C_TYPE_MESSAGE)
		write_message(out, *(const ProtobufCMessage *const *)member);
	else if (field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_FIXED64)
		write_wide(out, *(const uint64_t *)member, field->type == PROTOBUF_C_TYPE_INT64);
	else if (field->type == PROTOBUF_C_TYPE_BYTES && strstr(field->name, "_id"))
		write_id(out, member);
	else if (field->type == PROTOBUF_C_TYPE_BYTES)
		write_bytes(out, member);
	else if (field->type == PROTOBUF_C_TYPE_BOOL && *(const protobuf_c_boolean *)member)
		put_literal(out, "true");
	else if (field->type == PROTOBUF_C_TYPE_BOOL)
		put_literal(out, "false");
	else if (field->type == PROTOBUF_C_TYPE_DOUBLE)
		write_double(out, *(const double *)member);
	else
		write_digits(out, *(const uint32_t *)member);
}

/* What write_message() would write. Most of a trace is attributes of these two types. */
static void write_attribute(GString *out, const Otlp__KeyValue *pair)
{
	const Otlp__Value *value = pair->value;

	put_literal(out, "{\"key\":");
	write_text(out, pair->key);
	if (value->value_case == OTLP__VALUE__VALUE_STRING_VALUE) {
		put_literal(out, ",\"value\":{\"stringValue\":");
		write_text(out, value->string_value);
		put_literal(out, "}}");
	} else if (value->value_case == OTLP__VALUE__VALUE_INT_VALUE) {
		put_literal(out, ",\"value\":{\"intValue\":");
		write_wide(out, value->int_value, true);
		put_literal(out, "}}");
	} else {
		put_literal(out, ",\"value\":");
		write_message(out, &value->base);
		put_literal(out, "}");
	}
}

/* Every repeated field of ours holds messages. */
static void write_list(GString *out, const ProtobufCMessage *const *items, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		*extend(out, 1) = i ? ',' : '[';
		if (items[i]->descriptor == &otlp__key_value__descriptor)
			write_attribute(out, (const Otlp__KeyValue *)items[i]);
		else
			write_message(out, items[i]);
	}
	put_literal(out, "]");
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
	put_literal(out, "{");
	size_t start = out->len;

	for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		const void *member = G_STRUCT_MEMBER_P(message, field->offset);
		const void *quantifier = G_STRUCT_MEMBER_P(message, field->quantifier_offset);

		if (!is_set(field, member, quantifier))
			continue;
		if (out->len > start)
			put_literal(out, ",");
		write_key(out, field->name);
		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			write_list(out, *(const ProtobufCMessage *const *const *)member,
				   *(const size_t *)quantifier);
		else
			write_value(out, field, member);
	}
	put_literal(out, "}");
}

GBytes *otlp_json(const ProtobufCMessage *message)
{
	GString *out = g_string_sized_new(4096);

	write_message(out, message);
	return g_string_free_to_bytes(out);
}
