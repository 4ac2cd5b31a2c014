#include "import/graph_records.h"

#include <inttypes.h>
#include <msgpack.h>

#define N_FIELDS 7
#define LONGEST_INTEGER 9
#define LONGEST_RECORD (N_FIELDS * LONGEST_INTEGER)

static const struct {
	const char *name;
	int64_t min, max;
} fields[N_FIELDS] = {
	{ "timestamp", 0, MAX_GRAPH_TIME },
	{ "worker", 0, UINT32_MAX },
	{ "activity", GRAPH_INPUT, GRAPH_BUSY_WAITING },
	{ "event", GRAPH_START, GRAPH_RECEIVED },
	{ "correlator", INT64_MIN, INT64_MAX },
	{ "remote worker", -1, INT32_MAX },
	{ "operator", NO_OPERATOR, INT32_MAX },
};

enum graph_fields {
	DECODED,
	CUT_OFF,
	MALFORMED,
};

/* Asked first, because the library would allocate whatever size an array claims to have. */
static bool starts_integer(uint8_t byte)
{
	return byte < 0x80 || byte >= 0xe0 || (byte >= 0xcc && byte <= 0xd3);
}

static enum graph_fields decode_field(const struct input *input, size_t *offset, size_t field,
				      msgpack_zone *zone, int64_t *value, GError **error)
{
	msgpack_object object;

	if (*offset == input_available(input))
		return CUT_OFF;
	if (starts_integer(input_bytes(input)[*offset])) {
		if (msgpack_unpack(input_bytes(input), input_available(input), offset, zone,
				   &object) == MSGPACK_UNPACK_CONTINUE)
			return CUT_OFF;
		*value = object.via.i64;
		if (*value >= fields[field].min && *value <= fields[field].max)
			return DECODED;
	}
	(void)fail(error, "its %s is not an integer from %" PRId64 " to %" PRId64,
		   fields[field].name, fields[field].min, fields[field].max);
	return MALFORMED;
}

static enum graph_fields decode_record(const struct input *input, size_t *size, msgpack_zone *zone,
				       struct graph_record *record, GError **error)
{
	int64_t values[N_FIELDS];

	*size = 0;
	for (size_t i = 0; i < N_FIELDS; i++) {
		enum graph_fields result = decode_field(input, size, i, zone, &values[i], error);

		if (result != DECODED)
			return result;
	}
	*record = (struct graph_record){
		.time = values[0],
		.worker = values[1],
		.kind = values[2],
		.event = values[3],
		.correlator = values[4],
		.remote = values[5],
		.operator_id = values[6],
	};
	bool message = graph_kind_is_message(record->kind);

	if (message == (record->event >= GRAPH_SENT) && (!message || record->remote >= 0))
		return DECODED;
	(void)fail(error, "%s needs %s", graph_kind_name(record->kind),
		   message ? "a Sent or Received event, and a remote worker"
			   : "a Start or End event");
	return MALFORMED;
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(msgpack_zone, msgpack_zone_free)

bool graph_records_detect(struct input *input, bool *found, GError **error)
{
	g_autoptr(msgpack_zone) zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
	struct graph_record record;
	size_t size;

	if (!input_want(input, LONGEST_RECORD, error))
		return false;
	*found = decode_record(input, &size, zone, &record, NULL) == DECODED;
	return true;
}

bool graph_records_read(struct input *input, GArray *records, GError **error)
{
	g_autoptr(msgpack_zone) zone = msgpack_zone_new(MSGPACK_ZONE_CHUNK_SIZE);
	uint64_t number = 1, offset = 0;

	for (size_t size; input_want(input, LONGEST_RECORD, error); number++, offset += size) {
		struct graph_record record;

		if (!input_available(input))
			return true;
		if (records->len == 2 * MAX_GRAPH_EDGES)
			return fail(error, "%s has over %u records\n  split it by time",
				    input->name, records->len);
		if (!input_check_room(input, 1, error))
			return false;
		switch (decode_record(input, &size, zone, &record, error)) {
		case CUT_OFF:
			input_notice(input,
				     "record %" PRIu64 ", at byte %" PRIu64
				     ", is cut off, and left out",
				     number, offset);
			return true;
		case MALFORMED:
			g_prefix_error(error, "%s: record %" PRIu64 ", at byte %" PRIu64 ": ",
				       input->name, number, offset);
			return false;
		case DECODED:
			g_array_append_val(records, record);
			input->values_kept++;
			input_consume(input, size);
		}
	}
	return false;
}
