/* One connection to the endpoint, with one request at a time. All its waits heed a deadline. */
#pragma once

#include "exporter/otlp/reply.h"
#include "exporter/otlp/settings.h"

struct transport;

struct transport *transport_new(const struct otlp_settings *settings);
void transport_free(struct transport *transport);

/* Tries once to send what body_wrap() made. The reason is fit to show: printable, no secrets. */
struct post_result transport_post(struct transport *transport, GBytes *body);

/*
 * Waits for both times, or only for `required` if a stop is asked for meanwhile, so that there is
 * a last try. False, and perhaps early, if the deadline comes first.
 */
bool transport_pause(struct transport *transport, nanos_t required, nanos_t backoff);

/*
 * Brings the deadline forward to `timeout` from now. For a request that is stalled, the time counts
 * from its first try, but a second is left. Any thread may call this one.
 */
void transport_stop_in(struct transport *transport, nanos_t timeout);
bool transport_stopped(struct transport *transport);
