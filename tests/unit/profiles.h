/* Profiles from text, and back to a text that a test can compare. */
#pragma once

#include "spec/profile.h"

/* Named "p". A mistake in the text ends the test program. */
struct profile *parsed(const char *text);

/* The base, then each step: "arg1 +8 u64 (i32) str". */
char *expr_text(const struct expr *expr);

/* A line for each line: "root f if=[arg0]==2 to.k=[arg1][7]". */
char *profile_text(const struct profile *profile);
