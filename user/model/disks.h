/* What the host's disks have lately been slow about, for any process, and how that adds up. */
#pragma once

#include "model/definitions.h"

#define MAX_DISK_REPORTS 16384 /* over all disks; then the oldest go */
#define MAX_WINDOW_USERS 16

/* The sum of one disk's reports over some time. Its text lasts until the model's next event. */
struct disk_window {
	struct disk_event sum;
	nanos_t length; /* the part of that time that the reports could tell of */
	nanos_t busy;   /* within it */
	struct disk_user users[MAX_WINDOW_USERS];
	const char *cgroups[MAX_WINDOW_USERS]; /* each may be NULL */
};

void disks_add(struct source *source, const struct event *event);
/* For the busiest of the disks under the object. False if none has a report from that time. */
bool disks_sum(const struct source *source, const struct known_object *object, nanos_t from,
	       nanos_t to, struct disk_window *window);
void disks_prune(struct source *source, nanos_t horizon);
