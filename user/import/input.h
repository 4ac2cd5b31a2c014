/*
 * Another system's file as a stream of bytes, unpacked if it is compressed. A folder of Spark's
 * rolling logs reads as its parts, joined. Only the bytes not yet consumed are held in memory.
 */
#pragma once

#include <stdio.h>

#include "import/input_parts.h"

/*
 * A file can be packed thousands to one. So past a first allowance, what is kept of it must be in
 * proportion to its size. That is counted in values, which take up to 200 bytes each.
 */
#define FREE_VALUES (2 << 20)
#define VALUES_A_FILE_BYTE 8
#define TEXT_BYTES_A_VALUE 64

struct input {
	char *name;           /* of the file being read, fit to print */
	char *title;          /* the same, but the folder's if there is one */
	uint64_t line;        /* of the next byte, from 1; kept by whoever reads text */
	uint64_t file_bytes;  /* read so far, before unpacking */
	uint64_t values_kept; /* in memory; counted by whoever reads */
	notice_fn *notice;
	/* Private. */
	FILE *file;
	struct codec *codec;
	struct input_parts parts; /* those yet to be read */
	GByteArray *bytes;
	size_t consumed;
	bool ended;
};

struct input *input_open(const char *path, notice_fn *notice, GError **error);
/* Takes the first of `paths`, and with it any others that are parts of the same rolling log. */
struct input *input_open_next(GQueue *paths, notice_fn *notice, GError **error);
/* Takes over `file`. */
struct input *input_from_file(FILE *file, const char *name, notice_fn *notice);
void input_free(struct input *input);
typedef struct input Input;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)

/* Makes `size` bytes available, or all that are left. It may move them. */
bool input_want(struct input *input, size_t size, GError **error);

static inline const char *input_bytes(const struct input *input)
{
	return (const char *)input->bytes->data + input->consumed;
}

static inline size_t input_available(const struct input *input)
{
	return input->bytes->len - input->consumed;
}

static inline void input_consume(struct input *input, size_t size)
{
	input->consumed += size;
}

/* Fails if `values` more would pass the limit. */
bool input_check_room(const struct input *input, uint64_t values, GError **error);

/* Tells the user something about this file. */
void input_notice(const struct input *input, const char *format, ...) G_GNUC_PRINTF(2, 3);
