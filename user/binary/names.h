/* From symbols to the names that people use. */
#pragma once

#include "base/base.h"

/* Demangled (C++ or Rust), without parameters, ABI tags, a version or a clone's suffix. */
char *name_of_symbol(const char *symbol);

/* Whether its parameters, as in "Message*, bool", match the glob. A C function has none. */
bool symbol_takes(const char *symbol, const char *glob);

/* The length of the symbol without its version and a clone's suffix. */
size_t symbol_stem_length(const char *symbol);

/* The unlikely blocks of a function, moved away from it: jumped to, and never called. */
bool symbol_is_cold(const char *symbol);
bool symbol_is_clone(const char *symbol);

/* Whether `rest` is the "f.part.N" that the compiler split off `head`, so as to inline the head. */
bool symbol_continues(const char *rest, const char *head);

/* A few instructions that adjust `this`, and jump to the real method. */
bool symbol_is_thunk(const char *symbol);

/* "std::vector<int>::push_back" becomes "std::vector::push_back". */
char *name_without_templates(const char *name);

/* What follows the next "::" outside brackets, or NULL. */
const char *name_next_component(const char *name);
const char *name_last_component(const char *name);
