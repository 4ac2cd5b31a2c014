/* Something that can be probed: a function, or one site of a USDT probe. */
#pragma once

#include "binary/binary.h"

struct usdt;

/* Owned by its binary. There is one for each address, so pointers can be compared. */
struct function {
	struct binary *binary;
	uint64_t address;
	uint64_t size;           /* 0 if nothing says where it ends */
	const char *symbol;      /* as in the file, so untrusted */
	const struct usdt *usdt; /* or NULL */
};

/* Demangled, without parameters or a clone's suffix; "PROVIDER:NAME" for USDT. Untrusted. */
const char *function_name(const struct function *function);

/* A copy that the compiler specialised (.isra, .constprop, .part): its arguments may have moved. */
bool function_is_clone(const struct function *function);

/*
 * Where it was defined; false without debug information. It reads DWARF, which can take seconds
 * for a large program: binary_debug_size() says how many bytes of it there are.
 */
bool function_source(const struct function *function, const char **file, uint32_t *line);
uint64_t binary_debug_size(struct binary *binary);

/*
 * Whether its own source file also has inlined copies of it, which no probe sees. Reads DWARF, and
 * for `anywhere` visits every unit, to find the copies that LLVM made as it linked.
 */
bool function_is_also_inlined(const struct function *function, bool anywhere);

/*
 * A function of the same file and types that is left with no code and no symbol, as when GCC has
 * folded it into this one; or NULL. Reads DWARF. Untrusted.
 */
const char *function_codeless_twin(const struct function *function);

/*
 * The other functions that the linker or compiler folded into this one because their code is the
 * same, in words: "on_read", or "on_read and 3 more". NULL if there are none. Calls can't be told
 * apart. Instances of its own template count only `with_instances`. The caller frees it.
 */
char *function_folded_with(const struct function *function, bool with_instances);

/*
 * The name of the function whose bytes, or whose part's, hold the address; "a or b" if those were
 * folded. NULL rather than merely the nearest. The caller frees it.
 */
char *binary_name_at(struct binary *binary, uint64_t address);
