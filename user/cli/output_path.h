/*
 * Finds where an output goes. We often run as root in folders that others can write to, such as
 * /tmp, where a planted link could aim the output at any file. So the path is walked one name at a
 * time, and all later work is done relative to the folder that was found.
 */
#pragma once

#include "base/base.h"

struct output_place {
	int folder; /* an O_PATH descriptor */
	char *name; /* in that folder; it need not exist */
	/* The name is a link like /proc/self/fd/1, to an open file. It is no other kind of link. */
	bool is_descriptor;
};

/* Follows links; for root, only its own and those of sudo's caller. Clear `place` either way. */
bool output_path_resolve(const char *path, struct output_place *place, GError **error);
void output_place_clear(struct output_place *place);

/*
 * Opens a device, a pipe or a descriptor link for writing, unless another user has planted it.
 * Returns -1 on failure.
 */
int output_place_open_special(const struct output_place *place, const char *path, GError **error);

/* Says why `path` cannot be written, given an errno, and what to do. Returns false. */
bool output_path_fail(const char *path, int cause, GError **error);
