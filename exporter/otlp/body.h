/* The wrapping of a message on the wire: gzip, and gRPC's length prefix. */
#pragma once

#include "base/base.h"

#define MAX_REPLY_BYTES ((size_t)4 << 20) /* OTLP's own figure; also after decompression */

GBytes *body_wrap(GBytes *message, bool grpc, bool gzip);

/* The message in a gRPC reply, or NULL if that is malformed. It is cut after MAX_REPLY_BYTES + 1.
 */
GBytes *body_unwrap_grpc(const uint8_t *body, size_t size);
