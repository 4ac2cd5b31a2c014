/* The daemon's own word for a delay, from the states that its profile gives to calls and queues. */
#pragma once

#include "path/path.h"

/* The one that covers the most of the path, if that is a good part of it; else NULL. Free it. */
char *state_of_path(const struct path *path, nanos_t duration);
