#include "proc/disks.h"

#include <glib.h>
#include <stdlib.h>

#define MAX_DEPTH 8
#define MAX_TEXT 512

static void add_disks(GString *names, const char *link, int depth)
{
	g_autofree char *path = realpath(link, NULL);

	if (!path || depth > MAX_DEPTH || names->len > MAX_TEXT)
		return;

	g_autofree char *partition = g_build_filename(path, "partition", NULL);
	g_autofree char *disk = g_file_test(partition, G_FILE_TEST_EXISTS)
					? g_path_get_dirname(path)
					: g_strdup(path);
	g_autofree char *folder = g_build_filename(disk, "slaves", NULL);
	g_autoptr(GDir) lower = g_dir_open(folder, 0, NULL);
	const char *name = lower ? g_dir_read_name(lower) : NULL;

	if (!name)
		g_string_append_printf(names, "%s%s", names->len ? " " : "",
				       strrchr(disk, '/') + 1);
	for (; name; name = g_dir_read_name(lower)) {
		g_autofree char *next = g_build_filename(folder, name, NULL);

		add_disks(names, next, depth + 1);
	}
}

char *disks_under(unsigned major, unsigned minor)
{
	g_autofree char *link = g_strdup_printf("/sys/dev/block/%u:%u", major, minor);
	GString *names = g_string_new(NULL);

	add_disks(names, link, 0);
	return g_string_free(names, !names->len);
}
