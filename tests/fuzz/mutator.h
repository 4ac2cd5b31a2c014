/*
 * Changes a stream a whole record at a time. Nearly any change of a byte breaks the framing and
 * hides all that follows, so few inputs would have an event missing, repeated or out of its time.
 */
#pragma once

#include "record/cursor.h"

#define MAX_MUTATED_BODY 256

struct framed {
	uint64_t tag, time;
	const uint8_t *body; /* after the time */
	size_t size;
};

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static GArray *split_records(struct record_cursor in)
{
	GArray *records = g_array_new(FALSE, FALSE, sizeof(struct framed));

	for (uint64_t time = 0;;) {
		uint64_t tag = take_u64(&in), size = take_u64(&in);

		if (in.bad || size > (size_t)(in.end - in.at))
			return records;

		struct record_cursor body = { in.at, in.at + size, false };

		time += unzigzag(take_u64(&body));
		in.at = body.end;
		g_array_append_vals(records,
				    &(struct framed){ tag, time, body.at, body.end - body.at }, 1);
	}
}

static size_t join_records(const GArray *records, uint8_t *data, size_t max_size)
{
	uint8_t *out = data, step[MAX_VARINT_BYTES];
	uint64_t time = 0;

	array_each(const struct framed, record, records) {
		size_t step_size = put_number(step, zigzag(record->time - time)) - step;

		if (out - data + 3 * MAX_VARINT_BYTES + record->size > max_size)
			break;
		out = put_number(put_number(out, record->tag), step_size + record->size);
		out = mempcpy(mempcpy(out, step, step_size), record->body, record->size);
		time = record->time;
	}
	return out - data;
}

static void change_record(GArray *records, GRand *random, uint8_t *body)
{
	guint index = g_rand_int_range(random, 1, records->len);
	struct framed *record = &g_array_index(records, struct framed, index);
	struct framed other =
		g_array_index(records, struct framed, g_rand_int_range(random, 1, records->len));
	int64_t shift = g_rand_int_range(random, -8, 9) * (1LL << g_rand_int_range(random, 0, 31));

	switch (g_rand_int_range(random, 0, 8)) {
	case 0:
		g_array_remove_index(records, index);
		break;
	case 1: /* requests are then unfinished */
		g_array_set_size(records, index + 1);
		break;
	case 2:
		other.time = record->time;
		g_array_insert_val(records, index, other);
		break;
	case 3:
		record->time = other.time + shift;
		break;
	case 4:
		for (; index < records->len; index++, record++)
			record->time += shift;
		break;
	case 5:
		record->tag = other.tag;
		break;
	default:
		record->size = MIN(record->size, MAX_MUTATED_BODY);
		record->body = memcpy(body, record->body, record->size);
		record->size = LLVMFuzzerMutate(body, record->size, MAX_MUTATED_BODY);
	}
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	g_autofree uint8_t *copy = g_memdup2(data, size);
	g_autoptr(GArray) records =
		split_records((struct record_cursor){ copy, copy + size, false });
	uint8_t body[MAX_MUTATED_BODY];

	if (records->len < 2 || !g_rand_int_range(random, 0, 8))
		return LLVMFuzzerMutate(data, size, max_size);
	change_record(records, random, body);
	return join_records(records, data, max_size);
}
