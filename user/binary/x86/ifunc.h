/* An ifunc's symbol names a resolver, which runs once and picks an implementation for this CPU. */
#pragma once

#include "binary/symbols.h"

/* A struct symbol, with the ifunc's name, for each function whose address the resolver takes. */
GArray *ifunc_implementations(struct binary *binary, const struct symbol *ifunc);
