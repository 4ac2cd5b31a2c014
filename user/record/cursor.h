/*
 * Takes values from untrusted bytes. A read that runs past the end or out of range yields 0 or ""
 * and sets `bad`, so a caller reads a whole record and checks once.
 */
#pragma once

#include "record/format.h"

struct record_cursor {
	const uint8_t *at, *end;
	bool bad;
};

static inline uint64_t cursor_reject(struct record_cursor *cursor)
{
	cursor->bad = true;
	return 0;
}

static inline void cursor_require(struct record_cursor *cursor, bool condition)
{
	cursor->bad |= !condition;
}

/* A field that a later version added at the end of a record may be absent. */
static inline bool cursor_has_more(const struct record_cursor *cursor)
{
	return cursor->at < cursor->end;
}

static inline uint64_t take_number(struct record_cursor *cursor, uint64_t highest)
{
	uint64_t number = 0;

	if (G_LIKELY(cursor->at < cursor->end && *cursor->at <= MIN(highest, 0x7f)))
		return *cursor->at++;
	for (unsigned shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
		uint8_t byte = *cursor->at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number <= highest ? number : cursor_reject(cursor);
	}
	return cursor_reject(cursor);
}

static inline uint32_t take_u32(struct record_cursor *cursor)
{
	return take_number(cursor, UINT32_MAX);
}

static inline uint64_t take_u64(struct record_cursor *cursor)
{
	return take_number(cursor, UINT64_MAX);
}

static inline bool take_flag(struct record_cursor *cursor)
{
	return take_number(cursor, 1);
}

static inline uint64_t take_word(struct record_cursor *cursor)
{
	uint64_t word;

	if ((size_t)(cursor->end - cursor->at) < sizeof(word))
		return cursor_reject(cursor);
	memcpy(&word, cursor->at, sizeof(word));
	cursor->at += sizeof(word);
	return GUINT64_FROM_LE(word);
}

/* Points into the bytes. */
static inline const char *take_text(struct record_cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	const uint8_t *nul =
		memchr(text, 0, MIN((size_t)(cursor->end - cursor->at), MAX_TEXT_BYTES + 1));

	if (!nul) {
		cursor_reject(cursor);
		return "";
	}
	cursor->at = nul + 1;
	return text;
}

static inline const char *take_optional_text(struct record_cursor *cursor)
{
	return take_flag(cursor) ? take_text(cursor) : NULL;
}
