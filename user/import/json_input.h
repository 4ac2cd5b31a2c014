/*
 * A run of JSON objects from an input: one a line, indented, or the elements of one array.
 * A last object that is cut off is left out, with a notice.
 */
#pragma once

#include <jansson.h>

#include "import/input.h"

#define MAX_JSON_OBJECT (256 << 20)

typedef json_t Json;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_decref)

/* The text of one object, valid until the input is next read. */
struct json_text {
	const char *bytes; /* NULL at the end of the input */
	size_t size;
	uint64_t line; /* where it starts */
};

/* Finds the next object, and leaves it to be found again. */
bool json_input_peek(struct input *input, struct json_text *text, GError **error);
/* Errors name the file and the line. */
json_t *json_input_parse(const struct input *input, const struct json_text *text, GError **error);

/* Takes one object. The reader adds the file and the line to its error. */
typedef bool json_object_fn(json_t *object, void *context, GError **error);
/* False for an object that is not worth parsing. */
typedef bool json_filter_fn(const struct json_text *text);

/* Reads to the end. `wanted` may be NULL. */
bool json_input_read(struct input *input, json_filter_fn *wanted, json_object_fn *take,
		     void *context, GError **error);

/* A whole number, whether written as 12, 12.0 or "12". */
bool json_to_int(const json_t *value, int64_t *number);
/* A member's text; NULL if it is absent or of another type. */
const char *json_member_text(const json_t *object, const char *key);
/* A member that must be a whole number from 0 to `max`. */
bool json_member_int(const json_t *object, const char *key, int64_t max, int64_t *number,
		     GError **error);
/* The same, but an absent or null member leaves `number` as it is. */
bool json_optional_int(const json_t *object, const char *key, int64_t max, int64_t *number,
		       GError **error);
