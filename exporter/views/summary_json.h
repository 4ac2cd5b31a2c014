/* The pieces of the JSON summary that other views share. */
#pragma once

#include <jansson.h>

#include "summary/overview.h"

#define SUMMARY_VERSION 1

/* Takes `object`, and writes it as --json prints it. */
char *json_document(json_t *object);

json_t *summary_object(const struct overview *overview);
/* The counters, as both --json and --stats name them. */
json_t *counters_object(const struct counters *counters);
/* What a trace's root says of it: id, name, duration, cause, culprit and totals. */
json_t *request_object(const struct trace *trace);
json_t *incident_object(const struct incident *incident);
