/* The signals that end or stop a command which has probes in. */
#pragma once

#include "capture/capture.h"

/* From now on the first interrupt, and each stop from the terminal, is only noted. */
void signals_catch(void);
void signals_release_stops(void);

bool signals_interrupted(void);
bool signals_want_stop(void);

/*
 * Stops this process, as was asked, and returns when it goes on. Meanwhile no guard runs, and a
 * writer of a probed file would wait for us, so the probes are out.
 */
void signals_stop_without_probes(struct capture *capture);
