/* Gets spans to the endpoint: cuts them into requests, retries, and accounts for every one. */
#pragma once

#include "exporter/otlp/settings.h"

/* Before compression. Receivers commonly refuse more than 4 MiB. */
#define MAX_REQUEST_BYTES ((size_t)3 << 20)

struct sender;

struct sender *sender_new(const struct otlp_settings *settings);
void sender_free(struct sender *sender);

/*
 * Returns once each span is counted as exported or dropped. Live in batch mode it retries until
 * stopped. Otherwise someone is waiting, so after the export timeout it gives up for good.
 */
void sender_send(struct sender *sender, struct trace *const *traces, size_t n_traces);

/* Why spans were last dropped or held up, with a remedy on a second line; or NULL. */
const char *sender_last_error(const struct sender *sender);

/* Any thread may call these two. Once stopped, it drops whatever it is given. */
void sender_stop_in(struct sender *sender, nanos_t timeout);
struct sink_counts sender_counts(struct sender *sender);
