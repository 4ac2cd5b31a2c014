#include "attach/loader.h"

static void *detect(void *data)
{
	struct loader *loader = data;

	kernel_detect(&loader->options.features, &loader->error);
	return NULL;
}

static void *load(void *data)
{
	struct loader *loader = data;

	loader->kernel = kernel_load(&loader->options, &loader->error);
	return NULL;
}

void loader_detect(struct loader *loader)
{
	loader->thread = g_thread_new("waitspan-loader", detect, loader);
}

void loader_load(struct loader *loader)
{
	loader->thread = g_thread_new("waitspan-loader", load, loader);
}

bool loader_wait(struct loader *loader, GError **error)
{
	g_clear_pointer(&loader->thread, g_thread_join);
	if (!loader->error)
		return true;
	g_clear_error(error);
	g_propagate_error(error, g_steal_pointer(&loader->error));
	return false;
}

void loader_clear(struct loader *loader)
{
	loader_wait(loader, NULL);
	g_clear_pointer(&loader->kernel, kernel_unload);
}
