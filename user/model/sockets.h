/*
 * Where no profile has a key, a request passes over a socket to whoever reads its bytes. Sends are
 * matched with receives by their place in the byte stream.
 */
#pragma once

#include "model/state.h"

void sockets_send(struct model *model, struct timeline *timeline, const struct event *event);
/* Whether a receive's bytes were sent by a probed request that is still open. */
bool sockets_bring_request(const struct model *model, const struct event *event);
void sockets_receive(struct model *model, struct timeline *timeline, const struct event *event);
/* Forgets the streams that have been quiet for a while. */
void sockets_sweep(struct model *model);
void sockets_clear(struct model *model);
