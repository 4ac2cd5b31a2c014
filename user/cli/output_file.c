#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "capture/command.h"

static bool fail_to_write(const char *path, int cause, GError **error)
{
	return fail(error, "cannot write %s: %s\n  %s", path, g_strerror(cause),
		    cause == ENOSPC || cause == EDQUOT ? "free some space, or write to another disk"
		    : cause == ENOENT                  ? "make its folder first"
						       : "write to another place");
}

/* Or they could not read their own recording. Some file systems have no owners. */
static bool give_to_caller(int fd)
{
	uid_t uid;
	gid_t gid;

	return sudo_caller(&uid, &gid) && !fchown(fd, uid, gid);
}

struct output_file *output_file_open(const char *path, mode_t mode, GError **error)
{
	bool is_stdout = !strcmp(path, "-");
	int fd = is_stdout ? STDOUT_FILENO
			   : open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_EXCL, mode);
	bool created = !is_stdout && fd >= 0;

	/* Only with O_CREAT does the kernel refuse a file that another user has planted in /tmp. */
	if (fd < 0 && errno == EEXIST)
		fd = open(path, O_WRONLY | O_CLOEXEC | O_CREAT | O_NOCTTY, mode);
	if (fd < 0) {
		fail_to_write(path, errno, error);
		return NULL;
	}
	struct output_file *file = g_new0(struct output_file, 1);

	file->path = g_strdup(is_stdout ? "standard output" : path);
	file->stream = is_stdout ? stdout : fdopen(fd, "w");
	file->created = created;
	if (created)
		give_to_caller(fd);
	fstat(fd, &file->status);
	return file;
}

bool output_file_is(const struct output_file *file, const struct stat *other)
{
	return S_ISREG(other->st_mode) && file->status.st_dev == other->st_dev &&
	       file->status.st_ino == other->st_ino;
}

bool output_file_begin(struct output_file *file, GError **error)
{
	file->begun = true;
	if (file->stream != stdout && S_ISREG(file->status.st_mode) &&
	    ftruncate(fileno(file->stream), 0))
		return fail_to_write(file->path, errno, error);
	return true;
}

bool output_file_flush(struct output_file *file, GError **error)
{
	if (!fflush(file->stream) && !ferror(file->stream))
		return true;
	/* Another thread's write may have failed; one more tells why. */
	int cause = write(fileno(file->stream), "\n", 1) < 0 ? errno : EIO;

	clearerr(file->stream);
	return fail_to_write(file->path, cause, error);
}

void output_file_close(struct output_file *file)
{
	if (file->created && !file->begun)
		unlink(file->path);
	if (file->stream != stdout)
		fclose(file->stream);
	g_free(file->path);
	g_free(file);
}
