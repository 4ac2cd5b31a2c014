#include "binary/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

#include "binary/internal.h"

int binary_lease(const struct binary *binary)
{
	/* A writer makes the kernel signal us: SIGIO would be fatal, and SIGURG is ignored. */
	if (fcntl(binary->file.fd, F_SETSIG, SIGURG) || fcntl(binary->file.fd, F_SETLEASE, F_RDLCK))
		return errno;
	return 0;
}

void binary_release(const struct binary *binary)
{
	fcntl(binary->file.fd, F_SETLEASE, F_UNLCK);
}

bool binary_has_waiting_writer(const struct binary *binary)
{
	return fcntl(binary->file.fd, F_GETLEASE) == F_UNLCK;
}
