/* A typical request's path as SVG: a column for each thread, and a box for each step. */
#pragma once

#include "summary/comparison.h"

/* One <svg> element, fit for a file or a page. */
char *diagram_svg(const struct route *route);
/* Both paths in one picture, with what each step costs or saves. */
char *diagram_comparison_svg(const struct comparison *comparison);
