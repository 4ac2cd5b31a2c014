/* A library with two versions of one function, and a function that it doesn't export. */
#include <unistd.h>

#include "rounds.h"

static KEPT int plugin_nap(int microseconds)
{
	return usleep(microseconds) + 1;
}

__asm__(".symver serve_old, serve@V1\n.symver serve_new, serve@@V2");

int serve_old(void)
{
	return plugin_nap(10) + 1;
}

int serve_new(void)
{
	return plugin_nap(20000) + 2;
}
