#include "proc/procfs.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include "proc/process.h"

#define CONTAINER_ID_LENGTH 64

static char *read_entry(pid_t pid, const char *name, size_t *length)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	char *text = NULL;

	return g_file_get_contents(path, &text, length, NULL) ? text : NULL;
}

/* 0 unless all of it is a number. */
static int number_of(const char *text)
{
	guint64 number = 0;

	g_ascii_string_to_unsigned(text, 10, 0, INT_MAX, &number, NULL);
	return number;
}

/* The names in a folder that are numbers, as a GArray of int. */
static GArray *numbered_entries(const char *path)
{
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
	GArray *numbers = g_array_new(false, false, sizeof(int));

	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		int number = number_of(name);

		if (number)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

/* The text after "NAME:" in a status file, or "". A process's own name has its newlines escaped. */
static const char *status_field(const char *status, const char *name)
{
	g_autofree char *label = g_strdup_printf("\n%s:\t", name);
	const char *found = status ? strstr(status, label) : NULL;

	return found ? strchr(found, '\t') + 1 : "";
}

static long status_number(const char *status, const char *name)
{
	return strtol(status_field(status, name), NULL, 10);
}

bool procfs_check(GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self", NULL);

	if (!self || number_of(self) != getpid())
		return fail(
			error,
			"/proc is not that of this PID namespace\n"
			"  mount one that is: unshare --mount-proc, or mount -t proc proc /proc");
	return true;
}

static bool is_zombie(const char *status)
{
	return *status_field(status, "State") == 'Z' && status_number(status, "Threads") <= 1;
}

bool procfs_has_exited(pid_t pid)
{
	g_autofree char *status = read_entry(pid, "status", NULL);

	return !status || is_zombie(status);
}

bool procfs_check_target(pid_t pid, GError **error)
{
	g_autofree char *status = read_entry(pid, "status", NULL);
	long leader = status_number(status, "Tgid");

	if (!status)
		return fail(error,
			    "no such process: %d\n"
			    "  find it with pidof NAME; from a container, share the host's PID "
			    "namespace",
			    pid);
	if (leader != pid)
		return fail(error, "%d is a thread of process %ld\n  trace the process: -p %ld",
			    pid, leader, leader);
	if (pid == getpid())
		return fail(error, "process %d is this tracer\n  name another process", pid);
	if (is_zombie(status))
		return fail(error, "process %d has exited\n  name one that still runs", pid);
	if (*status_field(status, "State") != 'Z' && !*status_field(status, "VmSize"))
		return fail(error, "%d is a kernel thread\n  name a user process", pid);
	return true;
}

void procfs_add_descendants(GArray *pids)
{
	g_autoptr(GArray) all = numbered_entries("/proc");
	g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);

	array_each(pid_t, pid, pids)
		g_hash_table_add(given, GINT_TO_POINTER(*pid));
	array_each(pid_t, pid, all) {
		g_autofree char *status = read_entry(*pid, "status", NULL);

		if (*pid != getpid() &&
		    (*status_field(status, "VmSize") || status_number(status, "Threads") > 1))
			g_hash_table_insert(parents, GINT_TO_POINTER(*pid),
					    GINT_TO_POINTER(status_number(status, "PPid")));
	}
	array_each(pid_t, pid, all) {
		void *ancestor = GINT_TO_POINTER(*pid);
		unsigned depth = 0; /* ids that were reused during the scan could form a loop */

		for (; ancestor && !g_hash_table_contains(given, ancestor) && depth < all->len;
		     depth++)
			ancestor = g_hash_table_lookup(parents, ancestor);
		if (depth && g_hash_table_contains(given, ancestor))
			g_array_append_val(pids, *pid);
	}
}

static bool add_cgroup_members(const char *path, GArray *pids)
{
	g_autofree char *list = g_build_filename(path, "cgroup.procs", NULL);
	g_autofree char *text = NULL;

	if (!g_file_get_contents(list, &text, NULL, NULL))
		return false;

	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);

	for (char **line = lines; *line; line++) {
		pid_t pid = number_of(*line);

		if (pid && pid != getpid())
			g_array_append_val(pids, pid);
	}
	for (const char *name; folder && (name = g_dir_read_name(folder));) {
		g_autofree char *child = g_build_filename(path, name, NULL);

		if (!g_file_test(child, G_FILE_TEST_IS_SYMLINK))
			add_cgroup_members(child, pids);
	}
	return true;
}

GArray *procfs_cgroup_members(const char *folder, GError **error)
{
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	if (add_cgroup_members(folder, pids))
		return g_steal_pointer(&pids);
	(void)fail(
		error,
		"%s is not a cgroup: it has no cgroup.procs\n"
		"  name a folder under /sys/fs/cgroup; /proc/PID/cgroup says which holds a process",
		folder);
	return NULL;
}

char *procfs_name(pid_t pid)
{
	char *name = read_entry(pid, "comm", NULL);

	return name ? g_strchomp(name) : NULL;
}

char *procfs_executable(pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", process_live_thread(pid));
	char *path = g_file_read_link(link, NULL);

	if (path && g_str_has_suffix(path, " (deleted)"))
		*strrchr(path, ' ') = '\0';
	return path;
}

GArray *procfs_named(const char *glob)
{
	g_autoptr(GArray) all = numbered_entries("/proc");
	GArray *named = g_array_new(false, false, sizeof(pid_t));

	array_each(const pid_t, pid, all) {
		g_autofree char *program = *pid == getpid() ? NULL : procfs_executable(*pid);
		g_autofree char *name = program ? procfs_name(*pid) : NULL;

		if (name && (!fnmatch(glob, name, 0) || !fnmatch(glob, basename(program), 0)))
			g_array_append_val(named, *pid);
	}
	return named;
}

char **procfs_arguments(pid_t pid)
{
	size_t length = 0;
	g_autofree char *text = read_entry(process_live_thread(pid), "cmdline", &length);
	g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();

	for (size_t i = 0; text && i < length; i += strlen(text + i) + 1)
		g_strv_builder_add(arguments, text + i);
	return text ? g_strv_builder_end(arguments) : NULL;
}

/* Docker, containerd, CRI-O and Podman all put it in the cgroup's path; the innermost is last. */
char *procfs_container_id(pid_t pid)
{
	g_autofree char *text = read_entry(process_live_thread(pid), "cgroup", NULL);
	const char *found = NULL;

	for (const char *at = text; at && *at;) {
		size_t run = strspn(at, "0123456789abcdef");

		if (run == CONTAINER_ID_LENGTH)
			found = at;
		at += MAX(run, 1);
	}
	return g_strndup(found, CONTAINER_ID_LENGTH);
}

bool procfs_has_stream_socket(pid_t pid)
{
	g_autofree char *folder = g_strdup_printf("/proc/%d/fd", process_live_thread(pid));
	g_autoptr(GArray) fds = numbered_entries(folder);

	array_each(int, fd, fds) {
		g_autofree char *path = g_strdup_printf("%s/%d", folder, *fd);
		g_autofree char *target = g_file_read_link(path, NULL);
		char protocol[32] = "";

		/* Only sockets are asked: a file's own file system may be what hangs. */
		if (*fd <= STDERR_FILENO || !target || !g_str_has_prefix(target, "socket:"))
			continue;
		getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
		if (g_str_has_prefix(protocol, "TCP") || g_str_equal(protocol, "UNIX-STREAM"))
			return true;
	}
	return false;
}

pid_t procfs_debugger(pid_t thread)
{
	g_autofree char *status = read_entry(thread, "status", NULL);

	return status_number(status, "TracerPid");
}

bool procfs_read_layout(pid_t pid, struct process_layout *layout)
{
	enum {
		STATE = 3,
		START_TIME = 22,
		START_CODE = 26,
		END_CODE,
		START_STACK
	};
	g_autofree char *text = read_entry(process_live_thread(pid), "stat", NULL);
	/* The second field is the name, which may hold anything. */
	const char *name_end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = g_strsplit(name_end && name_end[1] ? name_end + 2 : "", " ", -1);
	struct timespec uptime;

	if (g_strv_length(fields) <= START_STACK - STATE)
		return false;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	*layout = (struct process_layout){
		.start_code = strtoull(fields[START_CODE - STATE], NULL, 10),
		.end_code = strtoull(fields[END_CODE - STATE], NULL, 10),
		.start_stack = strtoull(fields[START_STACK - STATE], NULL, 10),
		.age = uptime.tv_sec * SECOND + uptime.tv_nsec -
		       strtoll(fields[START_TIME - STATE], NULL, 10) *
			       (SECOND / sysconf(_SC_CLK_TCK)),
	};
	return layout->start_stack != 0;
}
