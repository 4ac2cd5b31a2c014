#include "base/clock.h"

#include <unistd.h>

nanos_t clock_namespace_offset;

/* A process's file tells of the namespace of its children, which need not be its own. */
static bool read_offset(const char *process)
{
	g_autofree char *link = g_strdup_printf("/proc/%s/ns/time_for_children", process);
	g_autofree char *path = g_strdup_printf("/proc/%s/timens_offsets", process);
	g_autofree char *theirs = g_file_read_link(link, NULL);
	g_autofree char *ours = g_file_read_link("/proc/self/ns/time", NULL);
	g_autofree char *text = NULL;

	if (!ours || g_strcmp0(ours, theirs) != 0 ||
	    !g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, "monotonic"))
		return false;

	char *rest;
	nanos_t seconds = g_ascii_strtoll(text + strlen("monotonic"), &rest, 10);

	clock_namespace_offset = seconds * SECOND + g_ascii_strtoll(rest, NULL, 10);
	return true;
}

static __attribute__((constructor)) void find_offset(void)
{
	g_autofree char *parent = g_strdup_printf("%d", getppid());

	if (!read_offset("self"))
		read_offset(parent);
}
