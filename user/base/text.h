/* Text for people: durations both ways, and untrusted names made harmless. */
#pragma once

#include "base/base.h"

/* Reads "250us", "1.5 s", "2m". The unit is required, except for 0. A usage error otherwise. */
bool duration_parse(const char *text, nanos_t *duration, GError **error);

/* Three significant digits and a unit, "97.1 ms", valid until the enclosing block ends. */
#define duration_text(duration) duration_format(duration, (char[DURATION_TEXT_SIZE]){ 0 })
#define DURATION_TEXT_SIZE 32
const char *duration_format(nanos_t duration, char buffer[DURATION_TEXT_SIZE]);

/* A valid UTF-8 copy, with escapes for control and direction characters and what XML forbids. */
char *text_printable(const char *text);

/* "DBImpl::WriteImpl" for "rocksdb::DBImpl::WriteImpl": a pointer into the name. */
const char *function_short_name(const char *name);
