#include "import/span_set.h"

#include <string.h>

struct span_set *span_set_new(void)
{
	struct span_set *set = g_new0(struct span_set, 1);

	set->pool = trace_new();
	set->origins = g_array_new(FALSE, FALSE, sizeof(struct span_origin));
	set->resources = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	return set;
}

void span_set_free(struct span_set *set)
{
	trace_unref(set->pool);
	g_array_unref(set->origins);
	g_hash_table_unref(set->resources);
	g_free(set);
}

static bool parse_hex(const char *text, uint8_t *id, size_t size)
{
	size_t digits = strlen(text);

	if (digits > 2 * size || strspn(text, "0123456789abcdefABCDEF") != digits)
		return false;
	memset(id, 0, size);
	for (size_t i = 0; i < digits; i++)
		id[size - 1 - i / 2] |= g_ascii_xdigit_value(text[digits - 1 - i]) << (i % 2 * 4);
	return true;
}

static bool parse_base64(const char *text, uint8_t *id, size_t size)
{
	if (strlen(text) != (size + 2) / 3 * 4 || !g_str_has_suffix(text, "="))
		return false;
	size_t decoded;
	g_autofree uint8_t *bytes = g_base64_decode(text, &decoded);

	if (decoded == size)
		memcpy(id, bytes, size);
	return decoded == size;
}

static void parse_id(const char *text, uint8_t *id, size_t size)
{
	if (parse_hex(text, id, size) || parse_base64(text, id, size))
		return;
	for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t hash = GUINT64_TO_BE(hash_text(at, text));

		memcpy(id + at, &hash, sizeof(hash));
	}
}

void trace_id_parse(const char *text, uint8_t id[16])
{
	parse_id(text ?: "", id, 16);
}

uint64_t span_id_parse(const char *text)
{
	uint64_t id;

	parse_id(text ?: "", (uint8_t *)&id, sizeof(id));
	return GUINT64_FROM_BE(id);
}

bool span_set_resource(struct span_set *set, const json_t *json, uint32_t *resource)
{
	char *key =
		json_dumps(json ?: json_null(), JSON_ENCODE_ANY | JSON_COMPACT | JSON_SORT_KEYS);
	void *found;
	bool is_new = !g_hash_table_lookup_extended(set->resources, key, NULL, &found);

	*resource =
		is_new ? trace_add_resource(set->pool, UNKNOWN_SERVICE) : GPOINTER_TO_UINT(found);
	g_hash_table_insert(set->resources, key, GUINT_TO_POINTER(*resource));
	return is_new;
}

struct span *span_set_add(struct span_set *set, const char *trace_id, const char *span_id,
			  uint32_t resource, const char *name, GError **error)
{
	uint64_t id = trace_id && *trace_id ? span_id_parse(span_id) : 0;
	struct span_origin origin = { 0 };

	if (set->pool->spans->len == MAX_IMPORTED_SPANS) {
		(void)fail(error, "there are over %d spans\n  report on fewer at a time",
			   MAX_IMPORTED_SPANS);
		return NULL;
	}
	trace_id_parse(trace_id, origin.trace_id);
	g_array_append_val(set->origins, origin);
	uint32_t index =
		trace_add_span(set->pool, NO_INDEX, resource, id, name && *name ? name : "unnamed");

	return trace_span(set->pool, index);
}

bool span_set_check_attrs(const json_t *list, GError **error)
{
	return json_array_size(list) <= MAX_IMPORTED_ATTRS ||
	       fail(error, "a list has %zu attributes, and the limit is %d", json_array_size(list),
		    MAX_IMPORTED_ATTRS);
}
