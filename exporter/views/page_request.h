/* One request's timeline as the page's script reads it: see `Detail` in page/types.d.ts. */
#pragma once

#include <jansson.h>

#include "trace/trace.h"

json_t *page_request(const struct trace *trace);
/* What the program's probes or instrumentation recorded, one to a line. Ours are shown otherwise.
 */
char *page_attributes(const struct span *span);
