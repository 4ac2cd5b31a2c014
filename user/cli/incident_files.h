/*
 * The folder of `watch`. An incident is STEM.json, which says what it was, and the STEM.wspan and
 * STEM.html of the look that saw it. No file with another kind of name is ever touched.
 *
 * The disk may be the very thing that stalls, so after opening, a thread does all the work.
 */
#pragma once

#include <sys/types.h>

#include "base/base.h"

#define MAX_INCIDENTS_KEPT 1000

enum incident_file {
	INCIDENT_RECORDING,
	INCIDENT_PAGE,
	INCIDENT_NOTE,
	N_INCIDENT_FILES,
};

struct incident_files;

/* Makes the folder if need be, and locks it against another watcher. */
struct incident_files *incident_files_open(const char *dir, uint64_t max_bytes, GError **error);
/* Waits a little for the work that is left. */
void incident_files_close(struct incident_files *files);
typedef struct incident_files IncidentFiles;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(IncidentFiles, incident_files_close)

/* For an incident that began then, from 1970. */
char *incident_files_stem(nanos_t start);
char *incident_files_path(const char *dir, const char *stem, enum incident_file which);
/* Where the process that takes a look writes, and how much of the limit is kept free for it. */
char *incident_files_look_path(const char *dir, pid_t looker, enum incident_file which);
uint64_t incident_files_room_for_look(uint64_t max_bytes);

struct incident_entry {
	const char *stem, *note;
	nanos_t worst;
	pid_t looker; /* whose files it gets; or 0 */
	/* Called on the folder's thread once the files are in place; or NULL. It takes `data`. */
	void (*then)(void *data);
	void *data;
};

/* Adds it, or brings it up to date, and then makes room. */
void incident_files_keep(struct incident_files *files, const struct incident_entry *entry);
/* Removes what is left of a look's files. */
void incident_files_discard_look(struct incident_files *files, pid_t looker);

uint64_t incident_files_bytes(const struct incident_files *files);
