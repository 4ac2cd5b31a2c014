/*
 * Spark rolls a long log into parts, and they make sense only joined, in order. Spark names them
 * events_1_APP, events_2_APP...; Databricks eventlog-DATE--TIME.gz..., and the last just eventlog.
 */
#pragma once

#include "base/base.h"

struct input_parts {
	GQueue paths;     /* which it owns */
	const char *name; /* of the log, for messages */
	notice_fn *notice;
};

/* Whether two paths are parts of one log, in one folder. */
bool input_parts_are_siblings(const char *a, const char *b);
/* Adds those in a folder. */
bool input_parts_list(struct input_parts *parts, const char *path, GError **error);
/* Puts them in order, tells of any that are missing, and refuses copies. */
bool input_parts_arrange(struct input_parts *parts, GError **error);
