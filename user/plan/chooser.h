/* Which lines of which profiles apply to a process, and the functions that they name there. */
#pragma once

#include "base/notices.h"
#include "binary/lookup.h"
#include "plan/compile.h"

/* A process that is there from the start. */
struct target {
	pid_t pid;
	char *name;
	GArray *modules;
};

struct chosen_function {
	const struct function *function;
	GArray *uses; /* of struct use */
};

/* Whether the line asks for whatever matches, rather than for this very function. */
bool use_is_by_glob(const struct use *use);
/* The first of its uses that is not by a glob, or NULL. */
const struct use *chosen_asking_use(const struct chosen_function *chosen);

struct chooser;

/*
 * `targets` is a GArray of struct target. A profile that matches some of them is for the processes
 * that it matches; any other is for all.
 */
struct chooser *chooser_new(const GPtrArray *profiles, const GArray *targets,
			    struct binary_cache *binaries, struct notices *notices);
void chooser_free(struct chooser *chooser);

/* A GPtrArray of struct chosen_function. `*service` is set to the profile that names the process.
 */
GPtrArray *chooser_apply(struct chooser *chooser, const GArray *modules,
			 const struct profile **service, GError **error);

/* Adds the files that it waits for a target to load to a set, but gives up those that are stale. */
void chooser_keep_files(struct chooser *chooser, GHashTable *set);

/* Once each target has been applied: fails, or gives notice, for each line that found nothing. */
bool chooser_check(struct chooser *chooser, const GArray *targets, GError **error);

/* The built-in profiles that match any of the targets, in an array that frees them. */
GPtrArray *chooser_built_in_profiles(const GArray *targets);
