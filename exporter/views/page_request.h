/* One request's timeline as the page's script reads it: see `Detail` in page/types.d.ts. */
#pragma once

#include <jansson.h>

#include "trace/trace.h"

json_t *page_request(const struct trace *trace);
/* The attributes that probes or instrumentation recorded, one to a line, without our own. */
char *page_attributes(const struct span *span);
