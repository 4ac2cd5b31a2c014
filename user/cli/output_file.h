/* A file that the user asked for. A command that fails to start leaves it as it was. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/base.h"

struct output_file {
	char *path;
	FILE *stream;
	struct stat status;
	bool created, begun;
};

/* "-" is standard output. Nothing in an existing file is lost yet. */
struct output_file *output_file_open(const char *path, mode_t mode, GError **error);
/* Whether both are one regular file. */
bool output_file_is(const struct output_file *file, const struct stat *other);
/* Empties it, now that there will be something to write. */
bool output_file_begin(struct output_file *file, GError **error);
/* Says whether all that was written to the stream reached the file. */
bool output_file_flush(struct output_file *file, GError **error);
/* Removes the file if it was made for this and never begun. */
void output_file_close(struct output_file *file);
