#include "proc/process.h"

#include <errno.h>
#include <unistd.h>

#include "base/base.h"

static bool has_let_go_of_program(pid_t thread)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", thread);
	char first;

	return readlink(link, &first, 1) < 0 && errno == ENOENT;
}

pid_t process_live_thread(pid_t pid)
{
	if (!has_let_go_of_program(pid))
		return pid;

	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);

	for (const char *name; threads && (name = g_dir_read_name(threads));) {
		pid_t thread = g_ascii_strtoll(name, NULL, 10);

		if (!has_let_go_of_program(thread))
			return thread;
	}
	return pid;
}
