#include "import/json_input.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "import/json_mend.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define PARSE_FLAGS JSON_ALLOW_NUL

/* Follows nesting and strings, which is enough to find where an object ends. */
struct json_scan {
	size_t size, depth, values;
	bool in_string, escaped, done;
};

static void scan_bytes(struct json_scan *scan, const char *bytes, size_t available)
{
	while (scan->size < available && !scan->done) {
		char c = bytes[scan->size++];

		if (scan->escaped) {
			scan->escaped = false;
		} else if (scan->in_string) {
			scan->escaped = c == '\\';
			scan->in_string = c != '"';
		} else if (c == '"') {
			scan->in_string = true;
		} else if (c == '{') {
			scan->depth++;
			scan->values++;
		} else if (c == ',' || c == '[') {
			scan->values++;
		} else if (c == '}') {
			scan->done = !--scan->depth;
		}
	}
}

static bool skip_separators(struct input *input, GError **error)
{
	const size_t mark = strlen(BYTE_ORDER_MARK);

	while (input_want(input, mark, error)) {
		const char *at = input_bytes(input);

		if (input_available(input) >= mark && !memcmp(at, BYTE_ORDER_MARK, mark)) {
			input_consume(input, mark);
			continue;
		}
		if (!input_available(input) || !*at || !strchr(" \t\r\n[],", *at))
			return true;
		input->line += *at == '\n';
		input_consume(input, 1);
	}
	return false;
}

static void consume_text(struct input *input, size_t size)
{
	const char *end = input_bytes(input) + size;

	for (const char *at = input_bytes(input); (at = memchr(at, '\n', end - at)); at++)
		input->line++;
	input_consume(input, size);
}

static bool fail_syntax(const struct input *input, const struct json_text *text,
			const json_error_t *problem, GError **error)
{
	g_autofree char *cause = text_printable(problem->text);

	return fail(error, "%s: line %" PRIu64 " is not valid JSON: %s\n  mend or remove that line",
		    input->name, text->line + MAX(problem->line, 1) - 1, cause);
}

static uint64_t weight_of(const struct json_text *text)
{
	return text->values + text->size / TEXT_BYTES_A_VALUE;
}

static bool check_values(const struct input *input, const struct json_text *text, GError **error)
{
	if (text->values > FREE_VALUES + text->size / JSON_LEAST_BYTES_A_VALUE)
		return fail(error,
			    "%s: the object at line %" PRIu64
			    " is over the limit of %d values, and one more for each %d bytes\n"
			    "  split it into several, one a line",
			    input->name, text->line, FREE_VALUES, JSON_LEAST_BYTES_A_VALUE);
	return input_check_room(input, weight_of(text), error);
}

/* On failure, `unread` is how far before the end that was. */
static json_t *load(const struct json_text *text, json_error_t *problem, size_t *unread)
{
	json_t *object = json_loadb(text->bytes, text->size, PARSE_FLAGS, problem);

	*unread = text->size - problem->position;
	/* A zero byte is damage, and no odd value. */
	if (object || memchr(text->bytes, 0, text->size))
		return object;
	g_autoptr(GString) mended = json_mend(text->bytes, text->size);

	object = json_loadb(mended->str, mended->len, PARSE_FLAGS, problem);
	*unread = mended->len - problem->position;
	return object;
}

/* An object that never closes was cut off, unless it goes wrong before its last character. */
static bool take_unclosed(struct input *input, struct json_text *text, GError **error)
{
	const size_t longest_character = 4;
	json_error_t problem;
	size_t unread;

	while (g_ascii_isspace(text->bytes[text->size - 1]))
		text->size--;
	if (!check_values(input, text, error))
		return false;
	json_decref(load(text, &problem, &unread));
	if (unread > longest_character)
		return fail_syntax(input, text, &problem, error);
	if (!input->ended)
		return fail(error,
			    "%s: the object at line %" PRIu64 " is over the limit of %d MiB\n"
			    "  split it into several, one a line",
			    input->name, text->line, MAX_JSON_OBJECT >> 20);
	input_notice(input, "the object that starts at line %" PRIu64 " is cut off, and left out",
		     text->line);
	consume_text(input, input_available(input));
	text->bytes = NULL;
	return true;
}

bool json_input_peek(struct input *input, struct json_text *text, GError **error)
{
	struct json_scan scan = { 0 };

	if (!skip_separators(input, error))
		return false;
	*text = (struct json_text){ .line = input->line };
	if (!input_available(input))
		return true;
	if (*input_bytes(input) != '{')
		return fail(error,
			    "%s: line %" PRIu64 " does not start a JSON object\n"
			    "  mend or remove that line",
			    input->name, input->line);
	do {
		if (!input_want(input, scan.size + 1, error))
			return false;
		scan_bytes(&scan, input_bytes(input), MIN(input_available(input), MAX_JSON_OBJECT));
	} while (!scan.done && !input->ended && scan.size < MAX_JSON_OBJECT);
	text->bytes = input_bytes(input);
	text->size = scan.size;
	text->values = scan.values;
	return scan.done || take_unclosed(input, text, error);
}

json_t *json_input_parse(const struct input *input, const struct json_text *text, GError **error)
{
	json_error_t problem;
	size_t unread;

	if (!check_values(input, text, error))
		return NULL;
	json_t *object = load(text, &problem, &unread);

	if (!object)
		fail_syntax(input, text, &problem, error);
	return object;
}

static bool take_text(struct input *input, const struct json_text *text, json_object_fn *take,
		      void *context, GError **error)
{
	g_autoptr(Json) object = json_input_parse(input, text, error);

	if (!object)
		return false;
	if (take(object, context, error))
		return true;
	g_prefix_error(error, "%s: line %" PRIu64 ": ", input->name, text->line);
	return false;
}

bool json_input_read(struct input *input, json_filter_fn *wanted, json_object_fn *take,
		     void *context, GError **error)
{
	struct json_text text;

	while (json_input_peek(input, &text, error)) {
		if (!text.bytes)
			return true;
		/* Several lines may be a damaged one that swallowed the next. */
		bool skip = wanted && !wanted(&text) && !memchr(text.bytes, '\n', text.size);

		if (!skip && !take_text(input, &text, take, context, error))
			return false;
		input->values_kept += wanted ? 0 : weight_of(&text);
		consume_text(input, text.size);
	}
	return false;
}

bool json_to_int(const json_t *value, int64_t *number)
{
	if (json_is_string(value))
		return g_ascii_string_to_signed(json_string_value(value), 10, INT64_MIN, INT64_MAX,
						number, NULL);
	if (json_is_integer(value)) {
		*number = json_integer_value(value);
		return true;
	}
	double real = json_real_value(value);

	if (!json_is_real(value) || real != trunc(real) || fabs(real) >= 0x1p63)
		return false;
	*number = real;
	return true;
}

const char *json_member_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

bool json_member_int(const json_t *object, const char *key, int64_t max, int64_t *number,
		     GError **error)
{
	const json_t *value = json_object_get(object, key);

	if (!value)
		return fail(error, "\"%s\" is missing", key);
	if (json_to_int(value, number) && *number >= 0 && *number <= max)
		return true;
	g_autofree char *written = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);

	return fail(error, "\"%s\" is %.40s, and must be a whole number from 0 to %" PRId64, key,
		    written, max);
}

bool json_member_measure(const json_t *object, const char *key, int64_t max, int64_t *number,
			 GError **error)
{
	const json_t *value = json_object_get(object, key);
	const char *text = json_string_value(value);
	char *end = NULL;

	if (!json_to_int(value, number)) {
		double real = text ? g_ascii_strtod(text, &end) : json_number_value(value);
		bool is_number = text ? end > text && !*end : json_is_number(value);

		if (!is_number && value && !json_is_null(value) && (!text || *text))
			return json_member_int(object, key, max, number, error);
		*number = is_number && fabs(real) < 0x1p63 ? llround(real) : ODD_NUMBER;
	}
	if (*number < 0 || *number > max)
		*number = ODD_NUMBER;
	return true;
}
