/* What the writer and the reader of a recording agree on. docs/recordings.md describes the rest. */
#pragma once

#include "record/recording.h"

#define FORMAT_MAGIC "\x89WSPAN\r\n"
#define FORMAT_VERSION 2 /* the one that is written; each earlier one is read too */

struct format_header {
	char magic[RECORDING_MAGIC_BYTES];
	uint32_t version; /* little-endian */
};

#define MAX_BLOCK_BYTES (4 << 20)  /* one zstd frame's content: whole records */
#define MAX_RECORD_BYTES (3 << 20) /* what this writer can make of one event */
#define MAX_TEXT_BYTES 8192        /* longer text is cut */
#define MAX_VARINT_BYTES 10

G_STATIC_ASSERT(MAX_STACK_FRAMES * 2 * (MAX_TEXT_BYTES + 2 * MAX_VARINT_BYTES) < MAX_RECORD_BYTES);

#define TAG_END 0
#define TAG_FIRST_EVENT 1 /* an event's tag is this plus its type */

static inline uint8_t *put_number(uint8_t *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		*out++ = number | 0x80;
	*out++ = number;
	return out;
}

/* Small differences of either sign become small numbers. */
static inline uint64_t zigzag(uint64_t difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}
