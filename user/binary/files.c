/* Opening files that an untrusted process has named, and small questions to libelf. */
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/lock.h"
#include "binary/internal.h"

#define MAX_BUILD_ID_BYTES 64

static int open_handle(const struct root *root, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (!root)
		return open(path, O_PATH | O_CLOEXEC);
	return syscall(SYS_openat2, root->fd, path, &how, sizeof(how));
}

int open_regular(const struct root *root, const char *path)
{
	int handle = open_handle(root, path);

	if (handle < 0)
		return -1;

	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", handle);
	struct stat status;
	bool regular = fstat(handle, &status) == 0 && S_ISREG(status.st_mode);
	int fd = regular ? open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	int cause = regular ? errno : ENOEXEC;

	close(handle);
	errno = cause;
	return fd;
}

uint64_t file_version(const struct stat *status)
{
	return hash_mix(hash_mix(hash_mix(0, status->st_size), status->st_mtim.tv_sec),
			status->st_mtim.tv_nsec);
}

int open_memory(const void *bytes, size_t size)
{
	int fd = memfd_create("waitspan", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, bytes, size) != (ssize_t)size) {
		close(fd);
		return -1;
	}
	return fd;
}

/* The roots that are open. Processes that have the same one share a descriptor. */
static GSList *roots;
static pthread_mutex_t roots_lock = PTHREAD_MUTEX_INITIALIZER;

struct root *root_of(pid_t pid)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/root", pid);
	struct root own = { .fd = open(link, O_PATH | O_CLOEXEC), .references = 1 };
	struct statx status;

	if (!statx(own.fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID,
		   &status)) {
		own.mount = status.stx_mnt_id;
		own.inode = status.stx_ino;
	}
	LOCKED(&roots_lock);
	for (GSList *each = roots; each && own.mount; each = each->next) {
		struct root *root = each->data;

		if (root->mount == own.mount && root->inode == own.inode) {
			close(own.fd);
			root->references++;
			return root;
		}
	}
	roots = g_slist_prepend(roots, g_memdup2(&own, sizeof(own)));
	return roots->data;
}

struct root *root_ref(struct root *root)
{
	LOCKED(&roots_lock);
	if (root)
		root->references++;
	return root;
}

static bool take_off_list(struct root *root)
{
	LOCKED(&roots_lock);
	if (--root->references)
		return false;
	roots = g_slist_remove(roots, root);
	return true;
}

void root_unref(struct root *root)
{
	/* The last descriptor on a mount may have to wait for its server. */
	if (root && take_off_list(root)) {
		close(root->fd);
		g_free(root);
	}
}

bool elf_file_begin(struct elf_file *file, int fd)
{
	elf_version(EV_CURRENT);
	*file = (struct elf_file){ 0 };
	if (fd < 0)
		return false;

	/* Not ELF_C_READ_MMAP: a file that shrinks under a mapping raises SIGBUS. */
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);

	if (elf_kind(elf) != ELF_K_ELF) {
		elf_end(elf);
		close(fd);
		return false;
	}
	*file = (struct elf_file){ .fd = fd, .elf = elf };
	return true;
}

void elf_file_end(struct elf_file *file)
{
	if (!file->elf)
		return;
	elf_end(g_steal_pointer(&file->elf));
	close(file->fd);
}

Elf_Scn *elf_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	GElf_Shdr unused;
	size_t names;

	header = header ?: &unused;
	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
			return section;
	}
	return NULL;
}

char *hex_encode(const void *bytes, size_t size)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
	return g_string_free(text, false);
}

char *elf_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);

	return size >= 2 && size <= MAX_BUILD_ID_BYTES ? hex_encode(bytes, size) : NULL;
}
