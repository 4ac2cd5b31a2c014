/* Attributes as protobuf-c messages, which borrow the trace's text. */
#pragma once

#include <otlp.pb-c.h>

#include "exporter/otlp/arena.h"
#include "exporter/otlp/settings.h"

/* The first of `attrs`, as far as the limits allow; their number goes to `count`. */
Otlp__KeyValue **attributes_encode(struct arena *arena, const GArray *attrs,
				   const struct attr_limits *limits, size_t *count);

/* Limits do not apply to a resource, and the settings' attributes outrank its own. */
Otlp__Resource *attributes_encode_resource(struct arena *arena, const struct resource *resource,
					   const struct otlp_settings *settings);
