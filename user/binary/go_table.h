/* A stripped Go program still names its functions, in the table that its runtime unwinds by. */
#pragma once

#include "binary/symbols.h"

/* Appends those whose names hold `text`, to a GArray of struct symbol. For Go 1.18 and later. */
void go_table_search(struct binary *binary, const char *text, GArray *symbols);
