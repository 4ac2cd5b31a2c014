/* Reads a file through the compression that its first bytes announce, a piece at a time. */
#pragma once

#include <stdio.h>

#include "base/base.h"

struct codec;

/* Reads `file`, which stays the caller's. */
struct codec *codec_new(FILE *file);
void codec_free(struct codec *codec);

/* Appends some bytes to `plain`: none only at the end. Errors don't name the file. */
bool codec_read(struct codec *codec, GByteArray *plain, GError **error);
/* How much of the file it has read. */
uint64_t codec_file_bytes(const struct codec *codec);
/* At the end: whether the file stopped in the middle of compressed data. */
bool codec_was_cut(const struct codec *codec);
