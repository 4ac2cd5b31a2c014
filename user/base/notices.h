/* Messages for the user that would otherwise repeat for each process. For any thread. */
#pragma once

#include "base/base.h"

struct notices;

struct notices *notices_new(notice_fn *notice);
void notices_free(struct notices *notices);

/* Says each distinct message once, and nothing more after a thousand. */
void notice_once(struct notices *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same for a limit that has been reached, which it also counts. */
void notice_limit(struct notices *notices, const char *message);
/* At the end: how often each limit was reached, if more than once. */
void notices_tell_counts(struct notices *notices);
