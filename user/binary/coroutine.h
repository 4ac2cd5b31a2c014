/*
 * A compiler makes two functions of a C++ coroutine or a Rust async fn. The one with its name only
 * creates it. The other, its body, is called each time that it is resumed. No call of either lasts
 * as long as the coroutine does.
 */
#pragma once

#include "binary/function.h"

/* The body of the coroutine that this function creates, or NULL. */
const struct function *coroutine_body(const struct function *function);
bool coroutine_is_body(const struct function *function);

/* Whether it has no call, system call or loop: the only sign of an inlined coroutine body. */
bool function_returns_at_once(const struct function *function);
