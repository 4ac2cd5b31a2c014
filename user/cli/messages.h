/* Messages for the user, on standard error. */
#pragma once

#include "base/base.h"

/* A notice_fn: "waitspan: " and the message, with each line made printable. */
void notice(const char *message);
void noticef(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Between these two, a thread prints the notices, so a paused terminal holds nobody up. */
void notices_defer(void);
void notices_resume(void);

/* While this is on, a notice on a terminal first erases the live screen, which is below it. */
#define ERASE_BELOW "\r\033[J"
void notices_erase_screen(bool on);

bool flush_stdout(GError **error);

/* Keeps the first error in `*error`, and prints any later one at once. Takes `next`, or NULL. */
void gather_error(GError **error, GError *next);
