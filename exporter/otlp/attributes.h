/* Attributes as protobuf-c messages, which borrow the trace's text. */
#pragma once

#include <otlp.pb-c.h>

#include "exporter/otlp/settings.h"

/* A pool is a GPtrArray that frees its elements: all the memory of one message. */
static inline void *pool_keep(GPtrArray *pool, void *memory)
{
	g_ptr_array_add(pool, memory);
	return memory;
}

#define pool_array(pool, type, count) ((type *)pool_keep(pool, g_new(type, count)))
/* A message of a type with the given fields: pool_message(pool, Otlp__Link, OTLP__LINK__INIT). */
#define pool_message(pool, type, init) \
	((type *)pool_keep(pool, g_memdup2(&(type)init, sizeof(type))))

/* The first of `attrs`, as far as the limits allow; their number goes to `count`. */
Otlp__KeyValue **attributes_encode(GPtrArray *pool, const GArray *attrs,
				   const struct attr_limits *limits, size_t *count);

/* Limits do not apply to a resource, and the settings' attributes outrank its own. */
Otlp__Resource *resource_encode(GPtrArray *pool, const struct resource *resource,
				const struct otlp_settings *settings);
