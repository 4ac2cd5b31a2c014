/*
 * A file that the user asked for. An earlier file of that name is never written into, and is lost
 * only once the new one is whole. There are three ways to get there:
 *
 * - Most outputs are written to a file with no name, which takes the name when it is finished. If
 *   we die first, the kernel frees it.
 * - One that grows while people read it takes the name when it begins. Until it is finished, the
 *   earlier file is kept beside it as NAME.earlier, and a lock keeps other writers away.
 * - Devices, pipes and descriptors have nothing to lose, and are simply written to.
 */
#pragma once

#include <stdio.h>

#include "cli/output_path.h"

struct output_file {
	char *path; /* for messages */
	FILE *stream;
	bool grows;
	/* Private. */
	struct output_place place;
	bool is_regular;
	int earlier;        /* the file that has the name, open and locked; or -1 */
	char *earlier_name; /* where that is kept meanwhile; or NULL */
	bool is_named;      /* the new file has taken the name */
};

/* Checks that it can be written, and changes nothing yet. "-" is standard output. */
struct output_file *output_file_open(const char *path, bool grows, GError **error);
/* Discards one that never took its name. */
void output_file_close(struct output_file *file);
typedef struct output_file OutputFile;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_file_close)

/* Whether writing it would spoil the regular file at `path`, or the other output. */
bool output_file_is_at(const struct output_file *file, const char *path);
bool output_file_clashes(const struct output_file *file, const struct output_file *other);

/* Call this before the first write to a file that grows. */
bool output_file_begin(struct output_file *file, GError **error);
/* Takes that back, for a command that then cannot start. */
void output_file_cancel(struct output_file *file);

/*
 * Puts the file in place, if all that was written to the stream reached it. One that is readable
 * but not `complete` goes in place too, and the earlier file is then kept beside it.
 */
bool output_file_finish(struct output_file *file, bool complete, GError **error);
