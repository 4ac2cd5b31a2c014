/* A library with one slow function. */
#include <unistd.h>

int work(void)
{
	return usleep(2000) + 1;
}
