/*
 * OTEL_* environment variables, read by OpenTelemetry's rules: empty means unset, and a bad value
 * gets a notice and is ignored.
 */
#pragma once

#include "exporter/otlp/settings.h"

/* A trimmed copy of the value, or NULL. */
char *variable_text(const char *name);

/* The name in force for an exporter option: OTEL_EXPORTER_OTLP_TRACES_`option`, or the general. */
#define exporter_variable(option) \
	variable_in_force("OTEL_EXPORTER_OTLP_TRACES_" option, "OTEL_EXPORTER_OTLP_" option)
const char *variable_in_force(const char *specific, const char *general);

/* A whole number from `least` to 2^31 - 1. */
size_t variable_number(const char *name, size_t least, size_t fallback, notice_fn *notice);
bool variable_flag(const char *name, notice_fn *notice);

/* The value's index among `choices`, which ends with NULL, whatever its letter case; or -1. */
int variable_choice(const char *name, const char *const *choices, notice_fn *notice);
int variable_choice_index(const char *text, const char *const *choices);

/*
 * The struct otlp_pair of "k=v,k=v", percent-decoded. One bad entry voids them all. The notice
 * never quotes the text, since it may be secret. Headers must also be fit to send.
 */
GArray *variable_pairs(const char *name, bool headers, notice_fn *notice);
/* Replaces the key's earlier value. */
void variable_pairs_set(GArray *pairs, const char *key, const char *value);
