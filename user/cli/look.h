/*
 * A look is one spell of full tracing for `watch`. One process loads the BPF programs and plans the
 * probes, once. For each look it forks a child, which exits afterwards, so that whatever a stall
 * takes, memory stays flat.
 */
#pragma once

#include "cli/watch_options.h"

/* All that those processes do. They talk on their standard input: see look_channel.h. */
void look_serve(struct watch_options *options);
