/*
 * Spark rolls a long log into parts, and they make sense only joined, in order. Spark names them
 * events_1_APP, events_2_APP...; Databricks eventlog-DATE--TIME.gz..., and the last just eventlog.
 */
#pragma once

#include "import/input.h"

/* Whether two paths are parts of one log, in one folder. */
bool input_parts_are_siblings(const char *a, const char *b);
/* Adds the parts in a folder to the input's. */
bool input_parts_list(struct input *input, const char *path, GError **error);
/* Puts the input's parts in order, tells of any that are missing, and refuses copies. */
bool input_parts_arrange(struct input *input, GError **error);
