/*
 * Finding a frame in code that has no unwind tables, such as musl's. The instructions themselves
 * are followed, with an eye on sp and bp alone: onwards to a return, which needs no symbols, or
 * else from the function's start, which serves one that never returns.
 */
#pragma once

#include "binary/x86/step.h"

/* At the instruction that starts there, which may be one that a call returns to. Or STEP_NONE. */
struct unwind_step infer_step(struct binary *binary, uint64_t address, bool is_after_call);

/* Whether a call, or the delivery of a signal, could have left this as a return address. */
bool infer_is_return_address(const struct binary *binary, uint64_t address);
