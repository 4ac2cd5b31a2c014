/* A profile's text with a hit's attributes in it, as "{name}" or, in hexadecimal, "{name:x}". */
#pragma once

#include "model/request.h"

#define MAX_TEMPLATE_TEXT 1024 /* bytes; the rest is cut */

/*
 * Appends the text of one of the call's fields. A root's may also use what later hits said of its
 * request. Where an attribute has no value, the part between commas that has it is left out; false
 * if nothing is left.
 */
bool template_expand(const struct call *call, const struct probe_field *field, GString *text);

/* The same for its first field of that kind whose line held. */
bool template_expand_kind(const struct call *call, enum field_kind kind, GString *text);

/* Its name, or what its line's `rename` makes of that. Free it. */
char *template_name(const struct call *call);
