#include "binary/lease.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "binary/internal.h"

void binary_lease(struct binary *binary)
{
	/* A writer makes the kernel signal us: SIGIO would be fatal, and SIGURG is ignored. */
	binary->is_leased = fcntl(binary->file.fd, F_SETSIG, SIGURG) == 0 &&
			    fcntl(binary->file.fd, F_SETLEASE, F_RDLCK) == 0;
}

void binary_release(struct binary *binary)
{
	fcntl(binary->file.fd, F_SETLEASE, F_UNLCK);
	binary->is_leased = false;
}

uint64_t file_version(const struct stat *status)
{
	return hash_mix(hash_mix(hash_mix(0, status->st_size), status->st_mtim.tv_sec),
			status->st_mtim.tv_nsec);
}

bool binary_is_outdated(const struct binary *binary)
{
	struct stat status;

	return (binary->is_leased && fcntl(binary->file.fd, F_GETLEASE) == F_UNLCK) ||
	       (fstat(binary->file.fd, &status) == 0 && file_version(&status) != binary->version);
}
