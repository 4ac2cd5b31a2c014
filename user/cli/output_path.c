#include "cli/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/command.h"

#define MAX_LINKS 40 /* as in the kernel */

bool output_path_fail(const char *path, int cause, GError **error)
{
	return fail(error, "cannot write %s: %s\n  %s", path, g_strerror(cause),
		    cause == ENOSPC || cause == EDQUOT ? "free some space, or write to another disk"
		    : cause == ENOENT                  ? "make its folder first"
						       : "write to another place");
}

/* In a user namespace, the system's own links belong to whoever appears to own "/". */
static bool is_trusted(uid_t owner)
{
	struct stat root;
	uid_t caller;
	gid_t group;

	return geteuid() != 0 || owner == 0 || (sudo_caller(&caller, &group) && owner == caller) ||
	       (!stat("/", &root) && owner == root.st_uid);
}

/* Whether another user chose what this name leads to. */
static bool is_planted(const struct output_place *place, const struct stat *entry)
{
	struct stat folder;

	if (geteuid() != 0)
		return false;
	if (fstat(place->folder, &folder))
		return true;
	bool is_shared = folder.st_mode & (S_IWGRP | S_IWOTH);

	/* A hard link does not say who made it. */
	if (entry->st_nlink > 1 && (is_shared || !is_trusted(folder.st_uid)))
		return true;
	/* A pipe in its owner's folder is plainly that user's, as a log collector's is. */
	return !is_trusted(entry->st_uid) &&
	       (S_ISLNK(entry->st_mode) || (is_shared && entry->st_uid != folder.st_uid));
}

static bool check_not_planted(const struct output_place *place, const struct stat *entry,
			      const char *path, GError **error)
{
	return !is_planted(place, entry) ||
	       fail(error,
		    "cannot write %s: \"%s\" %s, and root does not write through that\n"
		    "  give the path that it leads to, or write to a folder of your own",
		    path, place->name,
		    entry->st_nlink > 1       ? "may be another user's hard link"
		    : S_ISLNK(entry->st_mode) ? "is another user's symbolic link"
					      : "is another user's pipe or device");
}

/* Only the kernel can follow these: their text, such as "pipe:[7]", need not be a path. */
static bool is_in_proc(int fd)
{
	struct statfs system;

	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

static bool enter(struct output_place *place, const char *name, int flags)
{
	int folder = openat(place->folder, name, O_PATH | O_DIRECTORY | O_CLOEXEC | flags);

	if (folder < 0)
		return false;
	if (place->folder >= 0)
		close(place->folder);
	place->folder = folder;
	return true;
}

/* Moves the first name of `rest` to the place. */
static void take_name(struct output_place *place, GString *rest)
{
	size_t start = strspn(rest->str, "/"), length = strcspn(rest->str + start, "/");

	g_free(place->name);
	place->name = length ? g_strndup(rest->str + start, length) : g_strdup(".");
	g_string_erase(rest, 0, (gssize)(start + length));
}

/* Owner and text come through one descriptor, so the link cannot be swapped between the two. */
static bool read_link(const struct output_place *place, struct stat *link, char text[PATH_MAX])
{
	int fd = openat(place->folder, place->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return false;
	ssize_t length = fstat(fd, link) ? -1 : readlinkat(fd, "", text, PATH_MAX - 1);

	close(fd);
	text[MAX(length, 0)] = '\0';
	return length > 0;
}

bool output_path_resolve(const char *path, struct output_place *place, GError **error)
{
	g_autoptr(GString) rest = g_string_new(path);

	*place = (struct output_place){ .folder = AT_FDCWD };
	if (!enter(place, *path == '/' ? "/" : ".", 0))
		return output_path_fail(path, errno, error);
	for (int links = 0; links <= MAX_LINKS;) {
		char text[PATH_MAX];
		struct stat link;

		take_name(place, rest);
		bool is_link = read_link(place, &link, text), entered;

		if (is_link && !check_not_planted(place, &link, path, error))
			return false;
		if (is_link && !is_in_proc(place->folder)) {
			links++;
			g_string_prepend(rest, text);
			entered = *text != '/' || enter(place, "/", 0);
		} else if (rest->len) {
			entered = enter(place, place->name, is_link ? 0 : O_NOFOLLOW);
		} else {
			place->is_descriptor = is_link;
			return true;
		}
		if (!entered)
			return output_path_fail(path, errno, error);
	}
	return output_path_fail(path, ELOOP, error);
}

void output_place_clear(struct output_place *place)
{
	if (place->folder >= 0)
		close(place->folder);
	g_free(place->name);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* One of our own is shared, not opened anew, so that what else is written to it is kept. */
static int open_descriptor(const struct output_place *place)
{
	struct stat wanted, own;
	guint64 number;

	if (g_ascii_string_to_unsigned(place->name, 10, 0, INT_MAX, &number, NULL) &&
	    !fstatat(place->folder, place->name, &wanted, 0) && !fstat((int)number, &own) &&
	    is_same_file(&wanted, &own))
		return fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	return openat(place->folder, place->name, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
}

int output_place_open_special(const struct output_place *place, const char *path, GError **error)
{
	struct stat before = { 0 }, opened;
	int fd = -1;

	if (place->is_descriptor) {
		fd = open_descriptor(place);
	} else if (!fstatat(place->folder, place->name, &before, AT_SYMLINK_NOFOLLOW)) {
		/* Checked first, since opening a pipe waits for its reader. */
		if (!check_not_planted(place, &before, path, error))
			return -1;
		fd = openat(place->folder, place->name,
			    O_WRONLY | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
	}
	if (fd < 0) {
		output_path_fail(path, errno, error);
	} else if (!place->is_descriptor && (fstat(fd, &opened) || S_ISREG(opened.st_mode) ||
					     !is_same_file(&before, &opened))) {
		close(fd);
		(void)fail(error,
			   "cannot write %s: it was replaced while it was opened\n"
			   "  write to a folder of your own",
			   path);
		return -1;
	}
	return fd;
}
