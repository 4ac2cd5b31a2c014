/* For LD_PRELOAD: a wall clock that steps an hour back and forth, four times a second. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int status = syscall(SYS_clock_gettime, clock, now);

	if (!status && clock == CLOCK_REALTIME && now->tv_nsec / 250000000 % 2)
		now->tv_sec -= 3600;
	return status;
}
