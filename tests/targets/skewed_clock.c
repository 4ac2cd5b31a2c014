/* For LD_PRELOAD: a host whose wall clock is SKEW_MS milliseconds ahead. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now)
{
	const char *skew = getenv("SKEW_MS");
	int status = syscall(SYS_clock_gettime, clock, now);

	if (!status && clock == CLOCK_REALTIME && skew) {
		long long nanos = now->tv_sec * 1000000000LL + now->tv_nsec +
				  strtoll(skew, NULL, 10) * 1000000;

		*now = (struct timespec){ nanos / 1000000000, nanos % 1000000000 };
	}
	return status;
}

int gettimeofday(struct timeval *now, void *zone __attribute__((unused)))
{
	struct timespec exact;
	int status = clock_gettime(CLOCK_REALTIME, &exact);

	*now = (struct timeval){ exact.tv_sec, exact.tv_nsec / 1000 };
	return status;
}
