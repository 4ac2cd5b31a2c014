/* The pieces of the JSON summary that the page shares. */
#pragma once

#include <jansson.h>

#include "model/overview.h"

json_t *summary_object(const struct overview *overview);
/* What a trace's root says of it: id, name, duration, cause, culprit and totals. */
json_t *request_object(const struct trace *trace);
