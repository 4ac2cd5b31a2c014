/* From a process's modules to the hooks that it should have. Belongs to one thread at a time. */
#pragma once

#include "plan/chooser.h"
#include "plan/hooks.h"

struct resolution {
	GArray *modules;
	GPtrArray *hooks;
	const struct profile *service; /* the profile that names the process, or NULL */
	char *self_copy_sign;          /* as from self_copy_sign(), if there are hooks */
};

struct resolver;

struct resolver *resolver_new(struct hooks *hooks, struct chooser *chooser, struct notices *notices,
			      bool is_classic);
void resolver_free(struct resolver *resolver);

/* Valid until the next call. Processes that map the same files share their hooks. */
const struct resolution *resolver_resolve(struct resolver *resolver, GArray *modules,
					  GError **error);

/* The helper for a return address, in the file's own terms; NULL if no probe may go there. */
struct hook *resolver_return_hook(struct resolver *resolver, struct binary *binary,
				  uint64_t address);

/* Retires the hooks of a file that no target maps any more. They must be in no process. */
void resolver_forget(struct resolver *resolver, const struct binary *binary, nanos_t now);
