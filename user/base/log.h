/* The debug log of -v: what was matched, planned, attached and skipped, and why. For any thread. */
#pragma once

#include "base/base.h"

/* Call before any thread starts. Until then the log goes nowhere. */
void log_enable(notice_fn *write);

void log_debug(const char *format, ...) G_GNUC_PRINTF(1, 2);
