/* From symbols to the names that people use. */
#pragma once

#include "base/base.h"

/*
 * Demangled (C++ or Rust), without parameters, ABI tags, a version or a clone's suffix. The pieces
 * of a coroutine keep theirs.
 */
char *name_of_symbol(const char *symbol);

/* Whether its parameters, as in "Message*, bool", match the glob. A C function has none. */
bool symbol_takes(const char *symbol, const char *glob);

/* The length of the symbol without its version and a clone's suffix. */
size_t symbol_stem_length(const char *symbol);

/* Blocks that a compiler or BOLT moved away from their function: jumped to, and never called. */
bool symbol_is_part(const char *symbol);
bool symbol_is_clone(const char *symbol);
bool symbol_is_split_off(const char *symbol); /* an "f.part.N" */

/* Whether `rest` is the "f.part.N" that the compiler split off `head`, so as to inline the head. */
bool symbol_continues(const char *rest, const char *head);

/* The ".resume" or the like of a function that a C++ compiler made of a coroutine's body; or NULL.
 */
const char *symbol_coroutine_suffix(const char *symbol);
/* Whether it is the one among those that runs the body. */
bool symbol_resumes(const char *symbol);

/* A few instructions that adjust `this`, and jump to the real method. */
bool symbol_is_thunk(const char *symbol);

/* "std::vector<int>::push_back" becomes "std::vector::push_back". */
char *name_without_templates(const char *name);

/* Rust's "<a::Cache>::evict" becomes "a::Cache::evict". Any other name is copied. */
char *name_unbracketed(const char *name);

/*
 * For a Rust method that is named with its impl, such as "<a::Cache as b::Get>::get", the names
 * that a caller would write: "a::Cache::get", then "b::Get::get". Otherwise NULL.
 */
char **name_method_paths(const char *name);

/* Of Rust's "serve::{closure#0}" or "serve::{{closure}}", the length of "serve"; or 0. */
size_t name_closure_owner_length(const char *name);

/* What follows the next "::" outside brackets, or NULL. */
const char *name_next_component(const char *name);
const char *name_last_component(const char *name);
