/* From a process's modules to the hooks that it should have. Belongs to one thread at a time. */
#pragma once

#include "plan/chooser.h"

struct resolution {
	GArray *modules;
	GPtrArray *hooks;
	const struct profile *service; /* the profile that names the process, or NULL */
};

struct resolver;

struct resolver *resolver_new(struct hooks *hooks, struct chooser *chooser,
			      struct notices *notices);
void resolver_free(struct resolver *resolver);

/* Valid until the next call. Processes that map the same files share their hooks. */
const struct resolution *resolver_resolve(struct resolver *resolver, GArray *modules,
					  GError **error);

/* The helper for a return address, in the file's own terms; NULL if no probe may go there. */
struct hook *resolver_return_hook(struct resolver *resolver, struct binary *binary,
				  uint64_t address);
