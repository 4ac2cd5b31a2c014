/* A comparison of two runs as text. */
#pragma once

#include "exporter/views/screen.h"
#include "summary/comparison.h"

/* For a terminal, of whose options the width and colour count; and for programs. */
char *comparison_text(const struct comparison *comparison, const struct screen_options *options);
char *comparison_json(const struct comparison *comparison);
