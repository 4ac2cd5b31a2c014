/*
 * A look is one spell of full tracing for `watch`. Each has a process of its own, which gets ready
 * beforehand and exits afterwards, so that whatever a stall takes, the watcher's memory stays flat.
 */
#pragma once

#include "cli/watch_options.h"

/* All that such a process does. It talks on its standard input: see look_channel.h. */
bool look_serve(struct watch_options *options);
