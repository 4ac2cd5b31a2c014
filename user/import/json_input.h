/*
 * A run of JSON objects from an input: one a line, indented, or the elements of one array.
 * A last object that is cut off is left out, with a notice.
 */
#pragma once

#include <jansson.h>

#include "import/input.h"

#define MAX_JSON_OBJECT (256 << 20)
/* A parsed value takes as much memory however little text it had, so it must have this much. */
#define JSON_LEAST_BYTES_A_VALUE 6
/* Nothing that is measured lasts a year. Such a time is a zero, or in the wrong unit. */
#define IMPOSSIBLY_LONG (SECOND * 3600 * 24 * 365)

typedef json_t Json;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Json, json_decref)

/* The text of one object, valid until the input is next read. */
struct json_text {
	const char *bytes; /* NULL at the end of the input */
	size_t size, values;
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

/* Reads to the end. With no `wanted`, every object counts as kept in memory, towards the limit. */
bool json_input_read(struct input *input, json_filter_fn *wanted, json_object_fn *take,
		     void *context, GError **error);

/* A whole number, whether written as 12, 12.0 or "12". */
bool json_to_int(const json_t *value, int64_t *number);
/* A member's text; NULL if it is absent or of another type. */
const char *json_member_text(const json_t *object, const char *key);
/* A member that must be a whole number from 0 to `max`. */
bool json_member_int(const json_t *object, const char *key, int64_t max, int64_t *number,
		     GError **error);
/*
 * The same for a measurement, of which one odd value must not spoil a file. One that is absent,
 * empty or out of range becomes ODD_NUMBER, and a fraction is rounded. Only what is no number is an
 * error.
 */
#define ODD_NUMBER (-1)
bool json_member_measure(const json_t *object, const char *key, int64_t max, int64_t *number,
			 GError **error);
