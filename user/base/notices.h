/* Messages for the user that would otherwise repeat for each process. For any thread. */
#pragma once

#include "base/base.h"

struct notices;

struct notices *notices_new(notice_fn *notice);
void notices_free(struct notices *notices);

/* Says each distinct message once, and nothing more after a thousand. */
void notice_once(struct notices *notices, const char *format, ...) G_GNUC_PRINTF(2, 3);
