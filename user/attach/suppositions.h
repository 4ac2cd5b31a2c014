/* Says when a running build is not as its profile supposes, from the counts that hits leave. */
#pragma once

#include "attach/kernel.h"
#include "base/notices.h"
#include "plan/hooks.h"

/* For the thread that adds hooks. */
void suppositions_check(const struct hooks *hooks, const struct kernel *kernel,
			struct notices *notices);
