/* Finding things in DWARF. Each source file's part is read when it is first needed. */
#pragma once

#include "binary/function.h"
#include "binary/internal.h"

/* Damaged DWARF can nest or refer in circles; no search goes deeper than this. */
#define MAX_DWARF_DEPTH 64

/* The entry that describes this function's code. */
bool dwarf_index_function(const struct function *function, Dwarf_Die *entry);

/* Whether an entry that the above gave is inlined in a unit that has been read. */
bool dwarf_index_is_inlined(const struct binary *binary, Dwarf_Die *entry);

/* Follows a reference attribute, which may be inherited from a declaration. */
bool dwarf_follow(Dwarf_Die *from, unsigned attribute, Dwarf_Die *to);

/* Replaces a type that one source file only declares by its definition in another. */
bool dwarf_find_definition(Dwarf *dwarf, Dwarf_Die *type);

void dwarf_index_free(struct dwarf_index *index);

#define dwarf_each_child(child, parent)                                                    \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
	     more_ = dwarf_siblingof(&child, &child) ? NULL : more_)
