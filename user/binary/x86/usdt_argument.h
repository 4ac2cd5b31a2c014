/* The arguments of a USDT note, which are assembler operands: "-4@%esi", "8@16(%rbx,%rax,8)". */
#pragma once

#include "binary/usdt.h"

/* Symbols are looked up in the binary, and become relative to the site's address. */
struct usdt_argument usdt_argument_parse(struct binary *binary, uint64_t site, const char *text);
