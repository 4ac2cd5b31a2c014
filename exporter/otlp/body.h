/* The wrapping of a message on the wire: gzip, and gRPC's length prefix. */
#pragma once

#include "model/base.h"

#define MAX_REPLY_BYTES ((size_t)1 << 20)

GBytes *body_wrap(GBytes *message, bool grpc, bool gzip);

/* The message in a gRPC reply. NULL if that is malformed, or expands past MAX_REPLY_BYTES. */
GBytes *body_unwrap_grpc(const uint8_t *body, size_t size);
