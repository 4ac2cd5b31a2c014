/* What is shown while tracing goes on: a terminal's screen, or else a line for each incident. */
#pragma once

#include "cli/run.h"
#include "exporter/views/screen.h"

struct live;

/*
 * NULL if standard output is taken: by JSON, by an output, or by a command that has the terminal.
 * Nothing is put among a command's own output: the lines then go to standard error.
 */
struct live *live_start(const struct run *run, bool has_command);
/* Call it often. It never waits for the reader. Both take NULL. */
void live_refresh(struct live *live);
void live_stop(struct live *live, const struct overview *last);

/* The width, colours and links that suit the stream. */
struct screen_options screen_options_for(FILE *stream, const struct options *options);
