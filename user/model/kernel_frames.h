/* The reasons that only a stack shows, by the names of the kernel's functions in it. */
#pragma once

#include "event/event.h"

enum reason kernel_frames_reason(const struct stack *stack);
