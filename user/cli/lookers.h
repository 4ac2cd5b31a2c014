/* The watcher's side of look.h: keeps its processes ready, and follows the current look. */
#pragma once

#include "cli/incident_files.h"
#include "watch/watcher.h"

struct lookers;

/* `arguments` are those that follow "watch", NULL-ended. It borrows all three. */
struct lookers *lookers_new(char **arguments, struct watcher *watcher,
			    struct incident_files *files);
/* Waits a little for the processes to exit. */
void lookers_free(struct lookers *lookers);

/* Reads their messages, and replaces any that died. Fails only if the first can't get ready. */
bool lookers_poll(struct lookers *lookers, GError **error);
bool lookers_are_ready(const struct lookers *lookers);

/* As in struct watcher_options. */
bool lookers_start(struct lookers *lookers, const GArray *pids, nanos_t since);
void lookers_stop(struct lookers *lookers);
/* Ends the look under way, if any, waits for its results, and starts no further process. */
void lookers_finish(struct lookers *lookers);

/* The ready one has planned for programs that may since have been replaced. */
void lookers_renew(struct lookers *lookers);

/* The process whose look is under way or just ending; or 0. */
pid_t lookers_current(const struct lookers *lookers);
/* Whether that look has left its recording, or its page. A kill or a full disk prevents it. */
bool lookers_have_written(const struct lookers *lookers, enum incident_file which);

struct look_costs {
	uint64_t events, spans, failures; /* lost, dropped, and of looks */
	nanos_t cpu;
};

struct look_costs lookers_costs(struct lookers *lookers);
