#include "exporter/otlp/attributes.h"

#include <string.h>

static char *cut_text(struct arena *arena, const char *text, size_t characters)
{
	if (characters == SIZE_MAX || (size_t)g_utf8_strlen(text, -1) <= characters)
		return (char *)text;
	return arena_keep(arena, g_utf8_substring(text, 0, characters));
}

static void fill_value(struct arena *arena, Otlp__Value *value, const struct attr *attr,
		       size_t length);

static Otlp__ValueList *encode_array(struct arena *arena, const GArray *items, size_t length)
{
	Otlp__ValueList *list = arena_message(arena, Otlp__ValueList, OTLP__VALUE_LIST__INIT);

	list->values = arena_array(arena, Otlp__Value *, items->len);
	array_each(const struct attr, item, items) {
		Otlp__Value *value = arena_array(arena, Otlp__Value, 1);

		fill_value(arena, value, item, length);
		list->values[list->n_values++] = value;
	}
	return list;
}

static Otlp__KeyValueList *encode_map(struct arena *arena, const GArray *items, size_t length)
{
	Otlp__KeyValueList *map =
		arena_message(arena, Otlp__KeyValueList, OTLP__KEY_VALUE_LIST__INIT);

	map->values = attributes_encode(arena, items, &(struct attr_limits){ SIZE_MAX, length },
					&map->n_values);
	return map;
}

static void fill_value(struct arena *arena, Otlp__Value *value, const struct attr *attr,
		       size_t length)
{
	*value = (Otlp__Value)OTLP__VALUE__INIT;
	switch (attr->type) {
	case ATTR_TEXT:
		value->value_case = OTLP__VALUE__VALUE_STRING_VALUE;
		value->string_value = cut_text(arena, attr->text, length);
		break;
	case ATTR_INT:
		value->value_case = OTLP__VALUE__VALUE_INT_VALUE;
		value->int_value = attr->integer;
		break;
	case ATTR_BOOL:
		value->value_case = OTLP__VALUE__VALUE_BOOL_VALUE;
		value->bool_value = attr->flag;
		break;
	case ATTR_DOUBLE:
		value->value_case = OTLP__VALUE__VALUE_DOUBLE_VALUE;
		value->double_value = attr->real;
		break;
	case ATTR_BYTES:
		value->value_case = OTLP__VALUE__VALUE_BYTES_VALUE;
		value->bytes_value.data =
			arena_keep(arena, g_base64_decode(attr->text, &value->bytes_value.len));
		value->bytes_value.len = MIN(value->bytes_value.len, length);
		break;
	case ATTR_ARRAY:
		value->value_case = OTLP__VALUE__VALUE_ARRAY_VALUE;
		value->array_value = encode_array(arena, attr->items, length);
		break;
	case ATTR_MAP:
		value->value_case = OTLP__VALUE__VALUE_KVLIST_VALUE;
		value->kvlist_value = encode_map(arena, attr->items, length);
		break;
	case ATTR_EMPTY:
		break;
	}
}

Otlp__KeyValue **attributes_encode(struct arena *arena, const GArray *attrs,
				   const struct attr_limits *limits, size_t *count)
{
	*count = MIN(attrs->len, limits->count);
	Otlp__KeyValue **list = arena_array(arena, Otlp__KeyValue *, *count);
	Otlp__KeyValue *pairs = arena_array(arena, Otlp__KeyValue, *count);
	Otlp__Value *values = arena_array(arena, Otlp__Value, *count);

	for (size_t i = 0; i < *count; i++) {
		const struct attr *attr = &g_array_index(attrs, struct attr, i);

		fill_value(arena, &values[i], attr, limits->value_length);
		pairs[i] = (Otlp__KeyValue)OTLP__KEY_VALUE__INIT;
		pairs[i].key = (char *)attr->key;
		pairs[i].value = &values[i];
		list[i] = &pairs[i];
	}
	return list;
}

Otlp__Resource *attributes_encode_resource(struct arena *arena, const struct resource *resource,
					   const struct otlp_settings *settings)
{
	g_autoptr(GArray) attrs = g_array_copy(resource->attrs);
	Otlp__Resource *message = arena_message(arena, Otlp__Resource, OTLP__RESOURCE__INIT);

	array_each(const struct otlp_pair, pair, settings->resource) {
		struct attr attr = { pair->key, ATTR_TEXT, .text = pair->value };
		struct attr *own = (struct attr *)attr_find(attrs, pair->key);

		if (own)
			*own = attr;
		else
			g_array_append_val(attrs, attr);
	}
	message->attributes = attributes_encode(
		arena, attrs, &(struct attr_limits){ SIZE_MAX, SIZE_MAX }, &message->n_attributes);
	return message;
}
