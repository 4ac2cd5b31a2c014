#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/command.h"
#include "cli/messages.h"

#define PRIVATE_MODE 0600
#define MAX_STEM 230 /* of a name that gets an ending, within NAME_MAX */

static bool fail_with_errno(const struct output_file *file, GError **error)
{
	return output_path_fail(file->path, errno, error);
}

static bool fail_in_use(const struct output_file *file, GError **error)
{
	return fail(
		error,
		"cannot write %s: another waitspan is writing it, or some program has locked it\n"
		"  give this run a file of its own; \"lslocks\" shows who holds it",
		file->path);
}

static bool fail_to_replace(const struct output_file *file, const char *cause, GError **error)
{
	return fail(error,
		    "cannot replace %s: %s\n"
		    "  write to another place, or into this file with -o FORMAT:- >%s",
		    file->path, cause, file->path);
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool is_same_regular(const struct stat *a, const struct stat *b)
{
	return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool stat_name(const struct output_file *file, const char *name, struct stat *status)
{
	return !fstatat(file->place.folder, name, status, AT_SYMLINK_NOFOLLOW);
}

static bool name_leads_to(const struct output_file *file, const char *name, int fd)
{
	struct stat named, open;

	return stat_name(file, name, &named) && !fstat(fd, &open) && is_same_regular(&named, &open);
}

/* Some file systems have no locks, which is no failure. */
static bool lock(const struct output_file *file, int fd, GError **error)
{
	return !flock(fd, (file->grows ? LOCK_EX : LOCK_SH) | LOCK_NB) || errno != EWOULDBLOCK ||
	       fail_in_use(file, error);
}

/* Opens and locks whatever file has the name now, which also shows that we may write it. */
static bool claim_earlier(struct output_file *file, GError **error)
{
	if (name_leads_to(file, file->place.name, file->earlier))
		return true;
	close_fd(&file->earlier);
	file->earlier = openat(file->place.folder, file->place.name,
			       O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (file->earlier < 0)
		return errno == ENOENT || fail_with_errno(file, error);
	return lock(file, file->earlier, error);
}

/* Finds out now, rather than after an hour of tracing, what would make the rename fail. */
static bool check_replaceable(const struct output_file *file, GError **error)
{
	struct statx earlier;
	struct stat folder;
	uid_t self = geteuid();

	if (statx(file->earlier, "", AT_EMPTY_PATH, STATX_UID, &earlier) ||
	    fstat(file->place.folder, &folder))
		return true;
	if (earlier.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return fail_to_replace(file, "it is a mount point", error);
	if (folder.st_mode & S_ISVTX && self && self != earlier.stx_uid && self != folder.st_uid)
		return fail_to_replace(file, "it is another user's", error);
	if (faccessat(file->place.folder, ".", W_OK, AT_EACCESS) && errno == EACCES)
		return fail_to_replace(file, "its folder is not writable", error);
	return true;
}

static char *temporary_name(void)
{
	return g_strdup_printf(".waitspan-%08x%08x", g_random_int(), g_random_int());
}

static int create(const struct output_file *file, const char *name)
{
	return openat(file->place.folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
		      PRIVATE_MODE);
}

static int create_nameless(const struct output_file *file)
{
	int fd = openat(file->place.folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, PRIVATE_MODE);

	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	g_autofree char *name = temporary_name();

	fd = create(file, name);
	if (fd >= 0)
		unlinkat(file->place.folder, name, 0);
	return fd;
}

static int open_place(struct output_file *file, GError **error)
{
	struct stat status;
	bool exists = stat_name(file, file->place.name, &status);

	if (exists && !S_ISREG(status.st_mode))
		return output_place_open_special(&file->place, file->path, error);
	if (!claim_earlier(file, error) || (exists && !check_replaceable(file, error)))
		return -1;
	int fd = create_nameless(file);

	if (fd < 0)
		fail_with_errno(file, error);
	file->is_regular = true;
	return fd;
}

struct output_file *output_file_open(const char *path, bool grows, GError **error)
{
	g_autoptr(OutputFile) file = g_new(struct output_file, 1);
	bool is_stdout = !strcmp(path, "-");

	*file = (struct output_file){ .path = g_strdup(is_stdout ? "standard output" : path),
				      .stream = is_stdout ? stdout : NULL,
				      .grows = grows,
				      .place.folder = -1,
				      .earlier = -1 };
	if (is_stdout)
		return g_steal_pointer(&file);
	int fd = output_path_resolve(path, &file->place, error) ? open_place(file, error) : -1;

	if (fd < 0)
		return NULL;
	file->stream = fdopen(fd, "w");
	if (file->stream)
		return g_steal_pointer(&file);
	fail_with_errno(file, error);
	close(fd);
	return NULL;
}

void output_file_close(struct output_file *file)
{
	if (file->stream && file->stream != stdout)
		fclose(file->stream);
	close_fd(&file->earlier);
	output_place_clear(&file->place);
	g_free(file->earlier_name);
	g_free(file->path);
	g_free(file);
}

/* Of the existing file that it would replace, or write into. */
static bool stat_target(const struct output_file *file, struct stat *status)
{
	return !fstat(file->is_regular ? file->earlier : fileno(file->stream), status);
}

bool output_file_is_at(const struct output_file *file, const char *path)
{
	struct stat own, other;

	return stat_target(file, &own) && !stat(path, &other) && is_same_regular(&own, &other);
}

bool output_file_clashes(const struct output_file *file, const struct output_file *other)
{
	struct stat a, b;

	if (file->stream == other->stream ||
	    (stat_target(file, &a) && stat_target(other, &b) && is_same_regular(&a, &b)))
		return true;
	return file->is_regular && other->is_regular &&
	       !strcmp(file->place.name, other->place.name) && !fstat(file->place.folder, &a) &&
	       !fstat(other->place.folder, &b) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/* Or they could not read it. A file of root's stays root's. Some file systems have no owners. */
static bool give_to_caller(const struct output_file *file, int fd)
{
	struct stat earlier;
	uid_t uid;
	gid_t gid;

	return sudo_caller(&uid, &gid) && (fstat(file->earlier, &earlier) || earlier.st_uid) &&
	       !fchown(fd, uid, gid);
}

static bool copy_contents(int from, int to)
{
	off_t offset = 0;
	ssize_t sent;

	while ((sent = TEMP_FAILURE_RETRY(sendfile(to, from, &offset, 1 << 30))) > 0)
		;
	return !sent && (!offset || !fsync(to));
}

/* Gives the new file a name that is free. Where it cannot be linked, as on NFS, it is copied. */
static bool take_name(struct output_file *file, const char *name, GError **error)
{
	int fd = fileno(file->stream);
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);

	if (!lock(file, fd, error))
		return false;
	if (linkat(AT_FDCWD, self, file->place.folder, name, AT_SYMLINK_FOLLOW)) {
		int copy = create(file, name);

		if (copy < 0)
			return errno == EEXIST ? fail_in_use(file, error)
					       : fail_with_errno(file, error);
		bool copied = lock(file, copy, error) &&
			      ((copy_contents(fd, copy) && dup3(copy, fd, O_CLOEXEC) >= 0) ||
			       fail_with_errno(file, error));

		close(copy);
		if (!copied) {
			unlinkat(file->place.folder, name, 0);
			return false;
		}
	}
	give_to_caller(file, fd);
	return true;
}

static bool rename_within(const struct output_file *file, const char *from, const char *to)
{
	return !renameat(file->place.folder, from, file->place.folder, to);
}

/* Under a name that is free, so that a second killed run does not destroy what the first kept. */
static bool set_earlier_aside(struct output_file *file, GError **error)
{
	g_autofree char *name = g_strdup_printf("%.*s.earlier", MAX_STEM, file->place.name);
	struct stat taken;

	for (unsigned number = 2; stat_name(file, name, &taken); number++) {
		g_free(name);
		name = g_strdup_printf("%.*s.earlier-%u", MAX_STEM, file->place.name, number);
	}
	if (!rename_within(file, file->place.name, name))
		return fail_with_errno(file, error);
	file->earlier_name = g_steal_pointer(&name);
	return true;
}

void output_file_cancel(struct output_file *file)
{
	if (file->earlier_name)
		rename_within(file, file->earlier_name, file->place.name);
	else if (file->is_named)
		unlinkat(file->place.folder, file->place.name, 0);
	g_clear_pointer(&file->earlier_name, g_free);
	file->is_named = false;
}

static bool put_in_place(struct output_file *file, bool keep_earlier, GError **error)
{
	g_autofree char *temporary = temporary_name();
	struct stat earlier;

	if (!claim_earlier(file, error))
		return false;
	bool replaces = !fstat(file->earlier, &earlier);
	bool keeps = replaces && keep_earlier && earlier.st_size;

	/* Of two tracers that race for a free name, only one can get it. */
	if (!replaces && file->grows)
		return file->is_named = take_name(file, file->place.name, error);
	/* Or a crash of the machine could leave neither file. */
	if (replaces && !keep_earlier && fsync(fileno(file->stream)) && errno != EINVAL)
		return fail_with_errno(file, error);
	if (!take_name(file, temporary, error))
		return false;
	file->is_named =
		(!keeps || set_earlier_aside(file, error)) &&
		(rename_within(file, temporary, file->place.name) || fail_with_errno(file, error));
	if (!file->is_named) {
		unlinkat(file->place.folder, temporary, 0);
		output_file_cancel(file);
	} else if (keeps) {
		noticef("the earlier %s is kept as %s%s", file->path, file->earlier_name,
			file->grows ? " until the new one is whole"
				    : ", since the new one is incomplete");
	}
	return file->is_named;
}

bool output_file_begin(struct output_file *file, GError **error)
{
	return !file->is_regular || !file->grows || put_in_place(file, true, error);
}

static bool flush(struct output_file *file, GError **error)
{
	if (!fflush(file->stream) && !ferror(file->stream))
		return true;
	/* Another thread's write may have failed; one more tells why. */
	int cause = write(fileno(file->stream), "\n", 1) < 0 ? errno : EIO;

	clearerr(file->stream);
	return output_path_fail(file->path, cause, error);
}

bool output_file_finish(struct output_file *file, bool complete, GError **error)
{
	if (!flush(file, error))
		return false;
	if (file->is_regular && !file->is_named)
		return put_in_place(file, !complete, error);
	if (!complete || !file->earlier_name)
		return true;
	if (fsync(fileno(file->stream)) && errno != EINVAL)
		return fail_with_errno(file, error);
	/* Someone who has moved the earlier file back, or away, wants it. */
	if (name_leads_to(file, file->earlier_name, file->earlier))
		unlinkat(file->place.folder, file->earlier_name, 0);
	return true;
}
