/*
 * Detects and loads the kernel side on a thread, while the caller reads the targets' files.
 * All zero is a loader with nothing under way.
 */
#pragma once

#include "attach/kernel.h"

typedef struct loader Loader;

struct loader {
	GThread *thread;
	GError *error;
	/* The results, once loader_wait() has returned true. */
	struct kernel_options options;
	struct kernel *kernel; /* the caller's to steal */
};

/* kernel_detect(), into options.features. */
void loader_detect(struct loader *loader);
/* kernel_load(), with the options as the caller has completed them. */
void loader_load(struct loader *loader);

/* The loader's error replaces one that is set: a lack of rights is the cause of both. */
bool loader_wait(struct loader *loader, GError **error);

void loader_clear(struct loader *loader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loader, loader_clear)
